# The legs are driven, and every joint is observed.
format: 1
title: HOMIE
extends: unitree_rl_gym
guess: true
keys: {height_command: height_cmd}
values: {height_command: 0.74, policy_joints: first, observed_joints: robot}
terms:
  height: {term: constant, size: 1, offset: $height_command}
order: [cmd, height, ang_vel, gravity, dof_pos, dof_vel, action]
history: {layout: per_frame, fill: zeros}
