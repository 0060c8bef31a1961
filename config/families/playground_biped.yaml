# The joystick tasks of the G1 and the Berkeley Humanoid. There is no config: the model has the gains and the pose.
format: 1
title: MuJoCo Playground's bipeds
guess: true
values:
  period: 0.02
  kp: model
  kd: model
  default_pose: model
  keyframes: [knees_bent, home]
  action_scale: 0.5
  target_low: model
  target_high: model
  gait_frequency: 1.5
  gait_standstill: 0
terms:
  lin_vel: base_lin_vel
  ang_vel: base_ang_vel
  gravity: projected_gravity
  cmd: command
  dof_pos: joint_pos_rel
  dof_vel: joint_vel
  action: last_action
  phase: {term: clock, period: $gait_period, phases: [0, 0.5], waves: [cos, sin], standstill: {below: $gait_standstill, phase: 0.5}}
