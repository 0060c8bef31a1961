# Its locomotion policy, which drives the legs. The terms are in the alphabetical order of ASAP's names,
# and so are the four earlier ticks of each, which count as one term called `history`.
format: 1
title: ASAP
keys:
  motors: JOINT2MOTOR
  kp: JOINT_KP
  kd: JOINT_KD
  default_pose: DEFAULT_DOF_ANGLES
  target_low: motor_pos_lower_limit_list
  target_high: motor_pos_upper_limit_list
  ang_vel_scale: obs_scales.base_ang_vel
  joint_pos_scale: obs_scales.dof_pos
  joint_vel_scale: obs_scales.dof_vel
  height_scale: obs_scales.command_base_height
  gait_period: GAIT_PERIOD
  upper_pose: loco_upper_body_dof_pos
  upper_size: obs_loco_dims.ref_upper_dof_pos
values:
  period: 0.02
  policy_joints: first
  observed_joints: robot
  action_scale: 0.25
  action_clip: 100
  height_command: 0.78
terms:
  action: &action {term: last_action}
  ang_vel: &ang_vel {term: base_ang_vel, scale: $ang_vel_scale}
  turn: &turn {term: command, select: [wz]}
  height: &height {term: constant, size: 1, offset: $height_command, scale: $height_scale}
  velocity: &velocity {term: command, select: [vx, vy]}
  walking: &walking {term: constant, size: 1, offset: 1}
  cos: &cos {term: clock, period: $gait_period, waves: [cos]}
  dof_pos: &dof_pos {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: &dof_vel {term: joint_vel, scale: $joint_vel_scale}
  past_action: {<<: [*action, &past {lag: 1, history: 4}]}
  past_ang_vel: {<<: [*ang_vel, *past]}
  past_turn: {<<: [*turn, *past]}
  past_height: {<<: [*height, *past]}
  past_velocity: {<<: [*velocity, *past]}
  past_walking: {<<: [*walking, *past]}
  past_cos: {<<: [*cos, *past]}
  past_dof_pos: {<<: [*dof_pos, *past]}
  past_dof_vel: {<<: [*dof_vel, *past]}
  past_gravity: {<<: [&gravity {term: projected_gravity}, *past]}
  past_upper: {<<: [&upper {term: constant, size: $upper_size, offset: $upper_pose}, *past]}
  past_sin: {<<: [&sin {term: clock, period: $gait_period, waves: [sin]}, *past]}
  gravity: *gravity
  upper: *upper
  sin: *sin
history: {length: 1, order: newest_first, fill: zeros}
hold:
  - {pose: $upper_pose}
expect: {"USE_HISTORY*": true, "history_loco_height_config.*": 4, "obs_scales.*": 1}
ignore: [
  "ROBOT*", "ASSET_*", FREE_BASE, ENABLE_ELASTIC_BAND, SIMULATE_DT, USE_SENSOR, UNITREE_LEGGED_CONST, "NUM_*",
  MOTOR2JOINT, "MOTOR_K?", DEFAULT_MOTOR_ANGLES, WeakMotorJointIndex, motor_vel_limit_list, motor_effort_limit_list,
  history_config, history_loco_config, "obs_*dims", obs_scales.base_lin_vel,
  "*mimic*", robot_dofs, start_upper_body_dof_pos, motion_length_s,
]
notes:
  - the robot steps at zero command too, at a height of 0.78 m (--term walking=..., --term height=...)
