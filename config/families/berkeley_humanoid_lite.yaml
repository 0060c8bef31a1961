format: 1
title: Berkeley Humanoid Lite
keys:
  network: policy_checkpoint_path
  period: policy_dt
  joint_names: joints
  policy_joints: action_indices
  kp: joint_kp
  kd: joint_kd
  default_pose: default_joint_positions
  action_scale: action_scale
  action_low: action_limit_lower
  action_high: action_limit_upper
  num_actions: num_actions
  observation_size: num_observations
values: {command_scale: [1, 1, 1], ang_vel_scale: 1, joint_pos_scale: 1, joint_vel_scale: 1}
terms:
  cmd: {term: command, scale: $command_scale}
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  gravity: projected_gravity
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
expect: {history_length: 0, cutoff_freq: 1000}
ignore: ["ip_*", control_dt, physics_dt, num_joints, default_base_position, command_velocity, effort_limits]
notes:
  - the robot's torque limits stand for effort_limits (joints.max_torque in the robot file)
