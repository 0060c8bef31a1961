format: 1
title: unitree_rl_gym without its clock
extends: unitree_rl_gym
guess: true
order: [ang_vel, gravity, cmd, dof_pos, dof_vel, action]
