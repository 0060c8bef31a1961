# The config is the network's metadata. The terms are in the alphabetical order of holosoma's names.
format: 1
title: holosoma on a G1
needs_joints: [left_knee_joint, waist_roll_joint, left_wrist_yaw_joint]
keys:
  joint_names: dof_names
  kp: kp
  kd: kd
  vx_range: command_ranges.lin_vel_x
  vy_range: command_ranges.lin_vel_y
  wz_range: command_ranges.ang_vel_yaw
values:
  period: 0.02
  default_pose:
    {hip_pitch: -0.312, knee: 0.669, ankle_pitch: -0.363, shoulder_pitch: 0.2, left_shoulder_roll: 0.2, right_shoulder_roll: -0.2, elbow: 0.6}
  action_scale: 0.25
  action_clip: 100
  ang_vel_scale: 0.25
  joint_pos_scale: 1
  joint_vel_scale: 0.05
  gait_period: 1
  gait_standstill: 0.01
terms:
  action: last_action
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  turn: {term: command, select: [wz]}
  velocity: {term: command, select: [vx, vy]}
  cos: &cos
    term: clock
    period: $gait_period
    start: 1
    phases: [0, 0.5]
    waves: [cos]
    standstill: {below: $gait_standstill, groups: [[vx, vy], [wz]], phase: 0.5, restart: true}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  gravity: projected_gravity
  sin: {<<: *cos, waves: [sin]}
ignore: [command_ranges.heading, "robot_urdf*"]
notes:
  - the default pose and the scales are those of holosoma's own tasks, which the network does not state (--family)
