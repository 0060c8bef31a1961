format: 1
title: LeggedLab
keys:
  network: policy_path
  period: control_dt
  motors: joint2motor_idx
  kp: kps
  kd: kds
  default_pose: default_joint_pos
  action_scale: action_scale
  ang_vel_scale: ang_vel_scale
  joint_pos_scale: dof_pos_scale
  joint_vel_scale: dof_vel_scale
  num_actions: num_actions
  observation_size: num_obs
  history_length: history_length
  vx_range: command_range.lin_vel_x
  vy_range: command_range.lin_vel_y
  wz_range: command_range.ang_vel_z
values: {action_clip: 100, observation_clip: 100, command_scale: [1, 1, 1]}
terms:
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  gravity: projected_gravity
  cmd: {term: command, scale: $command_scale}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
history: {length: $history_length, layout: per_frame, fill: first}
# Its command_scale is a full stick's command, and does not scale one that has units.
ignore: [command_scale, imu_type, torso_idx]
