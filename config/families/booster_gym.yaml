format: 1
title: booster_gym
keys:
  network: policy.policy_path
  period: common.dt
  decimation: policy.control.decimation
  kp: common.stiffness
  kd: common.damping
  default_pose: common.default_qpos
  action_scale: policy.control.action_scale
  action_clip: policy.normalization.clip_actions
  gravity_scale: policy.normalization.gravity
  lin_vel_scale: policy.normalization.lin_vel
  ang_vel_scale: policy.normalization.ang_vel
  joint_pos_scale: policy.normalization.dof_pos
  joint_vel_scale: policy.normalization.dof_vel
  gait_frequency: policy.gait_frequency
  num_actions: policy.num_actions
  observation_size: policy.num_observations
values:
  policy_joints: last
  command_scale: [$lin_vel_scale, $lin_vel_scale, $ang_vel_scale]
  gait_frequency: 1
  gait_standstill: 1.0e-5
terms:
  gravity: {term: projected_gravity, scale: $gravity_scale}
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  cmd: {term: command, scale: $command_scale}
  phase: {term: clock, period: $gait_period, waves: [cos, sin], standstill: {below: $gait_standstill, value: 0}}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
ignore: [prepare, mech.parallel_mech_indexes, common.torque_limit]
notes:
  - the 8 ms filter of targets and the ramp of commands in Booster's runtime, which training lacks, are left out
  - the robot's torque limits stand for common.torque_limit (joints.max_torque in the robot file)
