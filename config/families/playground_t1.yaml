format: 1
title: MuJoCo Playground's T1
extends: playground_biped
guess: true
needs_joints: [AAHead_yaw, Head_pitch]
values: {keyframes: [home], action_scale: 1, gait_standstill: 0.01}
terms:
  dof_pos: {term: joint_pos_rel, scale: {".*Head.*": 0}}
  dof_vel: {term: joint_vel, scale: {".*Head.*": 0}}
