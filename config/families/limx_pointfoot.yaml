format: 1
title: LimX point foot
section: "*Cfg"
keys:
  rate: loop_frequency
  decimation: control.decimation
  joint_names: joint_names
  kp: control.stiffness
  kd: control.damping
  default_pose: init_state.default_joint_angle
  action_scale: control.action_scale_pos
  action_clip: normalization.clip_scales.clip_actions
  observation_clip: normalization.clip_scales.clip_observations
  ang_vel_scale: normalization.obs_scales.ang_vel
  joint_pos_scale: normalization.obs_scales.dof_pos
  joint_vel_scale: normalization.obs_scales.dof_vel
  vx_scale: user_cmd_scales.lin_vel_x
  vy_scale: user_cmd_scales.lin_vel_y
  wz_scale: user_cmd_scales.ang_vel_yaw
  num_actions: size.actions_size
  observation_size: size.observations_size
  history_length: size.obs_history_length
values:
  # Those in policy/isaaclab have another joint order, which only their folder tells.
  network: policy/isaacgym/policy.onnx
  command_scale: [$vx_scale, $vy_scale, $wz_scale]
  gait_frequency: 2
  swing_height: 0.1
terms:
  latent: {term: network_output, network: encoder}
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  gravity: projected_gravity
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
  phase: {term: clock, period: $gait_period, start: 1}
  gait: {term: constant, size: 4, offset: [$gait_frequency, 0.5, 0.5, $swing_height]}
  cmd: {term: command, scale: $command_scale}
encoders:
  encoder:
    file: encoder.onnx
    order: [ang_vel, gravity, dof_pos, dof_vel, action, phase, gait]
    history: {layout: per_frame, fill: first}
expect: {"imu_orientation_offset.*": 0}
ignore: [stand_mode, size.commands_size, size.encoder_output_size, normalization.obs_scales.lin_vel, "control.*_torque_limit"]
notes:
  - the robot's torque limits stand for control.user_torque_limit (joints.max_torque in the robot file)
