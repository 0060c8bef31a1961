# With the base's velocity. Isaac Lab's velocity tasks have the same order, and scales of 1.
format: 1
title: legged_gym
extends: unitree_rl_gym
guess: true
keys: {lin_vel_scale: lin_vel_scale}
values: {lin_vel_scale: 2}
terms:
  lin_vel: {term: base_lin_vel, scale: $lin_vel_scale}
  euler: {term: base_euler, yaw: start}  # for the other orders, in ../forks.yaml
order: [lin_vel, ang_vel, gravity, cmd, dof_pos, dof_vel, action]
