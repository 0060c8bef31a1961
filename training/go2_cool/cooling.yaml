# What go2_walk_cool's residual is trained on. The task sets each episode's temperatures.
format: 1
command_delay: {uniform: [0.0, 0.018]}
command_jitter: 0.003
command_loss: 0.015
state_delay: {uniform: [0.0, 0.006]}
ground_friction: {uniform: [0.4, 1.25]}
ground_torsional_friction: {uniform: [0.0, 0.06]}
ground_rolling_friction: {uniform: [0.0, 0.02]}
ground_softness: {uniform: [0.01, 0.03]}
ground_slope: {uniform: [-0.03, 0.03]}
push_speed: {uniform: [0.0, 0.5]}
push_interval: {uniform: [3.0, 6.0]}
joints:
  ".*":
    armature: {uniform: [0.005, 0.02]}
    damping: {uniform: [0.05, 0.2]}
    friction: {uniform: [0.05, 0.35]}
    strength: {uniform: [0.87, 1.08]}
    kp_scale: {uniform: [0.93, 1.07]}
    kd_scale: {uniform: [0.85, 1.15]}
    encoder_offset: {uniform: [-0.012, 0.012]}
    position_noise: 0.002
    velocity_noise: 0.2
    copper_loss: 0.5
bodies:
  ".*": {mass_scale: {uniform: [0.93, 1.07]}}
  base:
    mass_scale: {uniform: [0.9, 1.15]}
    com_offset: {uniform: [-0.015, 0.015]}
    added_mass: {uniform: [0.0, 4.5]}
    payload_offset: [0.0, 0.0, 0.08]
imu:
  rotation_error: {uniform: [-0.02, 0.02]}
  gyro_bias: {uniform: [-0.015, 0.015]}
  gyro_noise: 0.04
