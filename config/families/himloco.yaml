format: 1
title: HIMLoco
extends: unitree_rl_gym
guess: true
order: [cmd, ang_vel, gravity, dof_pos, dof_vel, action]
history: {layout: per_frame, order: newest_first, fill: zeros}
