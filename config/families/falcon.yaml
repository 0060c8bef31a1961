# Its whole-body policy, with the upper body's reference at zero. The terms are in the alphabetical order of FALCON's names.
format: 1
title: FALCON
keys:
  motors: JOINT2MOTOR
  kp: MOTOR_KP
  kd: MOTOR_KD
  default_pose: DEFAULT_DOF_ANGLES
  target_low: motor_pos_lower_limit_list
  target_high: motor_pos_upper_limit_list
  ang_vel_scale: obs_scales.base_ang_vel
  joint_pos_scale: obs_scales.dof_pos
  joint_vel_scale: obs_scales.dof_vel
  height_scale: obs_scales.command_base_height
  height_command: DESIRED_BASE_HEIGHT
  waist_size: obs_dims.command_waist_dofs
  upper_size: obs_dims.ref_upper_dof_pos
  history_length: history_length_dict.actor_obs
values: {period: 0.02, action_scale: 0.25, action_clip: 100}
terms:
  action: last_action
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  turn: {term: command, select: [wz]}
  height: {term: constant, size: 1, offset: $height_command, scale: $height_scale}
  velocity: {term: command, select: [vx, vy]}
  walking: {term: constant, size: 1, offset: 1}
  waist: {term: constant, size: $waist_size}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  gravity: projected_gravity
  upper: {term: constant, size: $upper_size}
history: {length: $history_length, layout: per_frame, fill: zeros}
expect: {"obs_scales.*": 1, residual_upper_body_action: true}
ignore: [
  "ROBOT*", "ASSET_*", model_path, "*_TYPE", FREE_BASE, ENABLE_ELASTIC_BAND, SIMULATE_DT, USE_SENSOR, "VISUALIZE_*",
  UNITREE_LEGGED_CONST, "NUM_*", MOTOR2JOINT, "JOINT_K?", DEFAULT_MOTOR_ANGLES, WeakMotorJointIndex,
  motor_vel_limit_list, motor_effort_limit_list, "dof_names*", "*_link_name", use_upper_body_controller, GAIT_PERIOD,
  obs_dict, obs_dims, obs_scales.base_lin_vel,
]
notes:
  - the robot steps at zero command too, and the reference of its waist and arms is zero (--term walking=..., --term upper=...)
