format: 1
title: MuJoCo Playground's quadrupeds
extends: playground_biped
guess: true
values: {keyframes: [home]}
order: [lin_vel, ang_vel, gravity, dof_pos, dof_vel, action, cmd]
