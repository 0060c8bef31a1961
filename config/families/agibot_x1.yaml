format: 1
title: Agibot X1
section: controllers.rl_*
keys:
  network: onnx_conf.policy_file
  rate: control_frequecy
  decimation: walk_step_conf.decimation
  joint_names: joint_list
  kp: stiffness
  kd: damping
  default_pose: init_state
  action_scale: walk_step_conf.action_scale
  action_clip: onnx_conf.actions_clip
  observation_clip: onnx_conf.observations_clip
  lin_vel_scale: obs_scales.lin_vel
  ang_vel_scale: obs_scales.ang_vel
  joint_pos_scale: obs_scales.dof_pos
  joint_vel_scale: obs_scales.dof_vel
  euler_scale: obs_scales.quat
  gait_period: walk_step_conf.cycle_time
  gait_standstill: walk_step_conf.cmd_threshold
  num_actions: onnx_conf.actions_size
  observation_size: onnx_conf.observations_size
  history_length: onnx_conf.num_hist
values:
  command_scale: [$lin_vel_scale, $lin_vel_scale, 1]
terms:
  phase: {term: clock, period: $gait_period, standstill: {below: $gait_standstill, phase: 0}}
  cmd: {term: command, scale: $command_scale}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  euler: {term: base_euler, scale: $euler_scale, yaw: start}
history: {length: $history_length, layout: per_frame, fill: first}
# While it walks, these two controllers run beneath the policy.
hold:
  - joints: $controllers.pd_zero.joint_list
    pose: $controllers.pd_zero.init_state
    kp: $controllers.pd_zero.stiffness
    kd: $controllers.pd_zero.damping
  - joints: $controllers.pd_stand.joint_list
    pose: $controllers.pd_stand.init_state
    kp: $controllers.pd_stand.stiffness
    kd: $controllers.pd_stand.damping
expect: {walk_step_conf.sw_mode: true, "joint_offset.*": 0}
ignore: [robot_states, joint_list, "controllers.pd_*", lpf_conf, use_sim_handles, "sub_*", "pub_*"]
notes:
  - the low-pass filter of lpf_conf, which training lacks, is left out
  - yaw counts from the heading at the start, as in the simulator, and not from the IMU's own zero (--term euler=...)
