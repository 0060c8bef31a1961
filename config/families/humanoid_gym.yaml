# It has no config. The values are those of its own XBot-L; extend it for another robot.
format: 1
title: humanoid-gym
guess: true
needs_joints: [left_leg_roll_joint, left_leg_yaw_joint, left_leg_pitch_joint]
values:
  period: 0.01
  policy_joints: last
  kp: {leg_roll: 200, leg_yaw: 200, leg_pitch: 350, knee: 350, ankle: 15}
  kd: 10
  default_pose: 0
  action_scale: 0.25
  action_clip: 18
  observation_clip: 18
  lin_vel_scale: 2
  ang_vel_scale: 1
  joint_pos_scale: 1
  joint_vel_scale: 0.05
  euler_scale: 1
  command_scale: [$lin_vel_scale, $lin_vel_scale, $ang_vel_scale]
  gait_period: 0.64
  gait_standstill: 0
terms:
  phase: {term: clock, period: $gait_period, standstill: {below: $gait_standstill, phase: 0}}
  cmd: {term: command, scale: $command_scale}
  dof_pos: {term: joint_pos_rel, scale: $joint_pos_scale}
  dof_vel: {term: joint_vel, scale: $joint_vel_scale}
  action: last_action
  ang_vel: {term: base_ang_vel, scale: $ang_vel_scale}
  euler: {term: base_euler, scale: $euler_scale, yaw: start}
history: {layout: per_frame, fill: zeros}
notes:
  - yaw counts from the heading at the start, as in the simulator, and not from the IMU's own zero (--term euler=...)
