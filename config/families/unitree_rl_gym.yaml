format: 1
title: unitree_rl_gym
keys:
  network: policy_path
  period: simulation_dt
  decimation: control_decimation
  kp: kps
  kd: kds
  default_pose: default_angles
  action_scale: action_scale
  ang_vel_scale: ang_vel_scale
  joint_pos_scale: dof_pos_scale
  joint_vel_scale: dof_vel_scale
  command_scale: cmd_scale
  num_actions: num_actions
  observation_size: num_obs
  max_command: max_cmd
values: {gait_period: 0.8, gait_standstill: 0, max_command: null}
terms:
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  gravity: projected_gravity
  cmd: {term: command, scale: $command_scale}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
  # The scripts count the tick before they observe.
  phase: {term: clock, period: $gait_period, start: 1, standstill: {below: $gait_standstill, value: 0}}
ignore: [lin_vel_scale]
