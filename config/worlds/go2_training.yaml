# What go2_walk is trained on. It encloses `realistic`, and the joints and feet of the vendor's own model.
format: 1
command_delay: {uniform: [0.0, 0.025]}
command_jitter: 0.004
command_loss: 0.02
state_delay: {uniform: [0.0, 0.008]}
ground_friction: {uniform: [0.3, 1.25]}
ground_torsional_friction: {uniform: [0.0, 0.06]}
ground_rolling_friction: {uniform: [0.0, 0.02]}
ground_softness: {uniform: [0.01, 0.03]}
ground_slope: {uniform: [-0.08, 0.08]}
push_speed: {uniform: [0.0, 0.7]}
push_interval: {uniform: [3.0, 6.0]}
joints:
  ".*":
    armature: {uniform: [0.005, 0.025]}
    damping: {uniform: [0.0, 0.25]}
    friction: {uniform: [0.0, 0.5]}
    strength: {uniform: [0.82, 1.1]}
    kp_scale: {uniform: [0.9, 1.1]}
    kd_scale: {uniform: [0.8, 1.2]}
    encoder_offset: {uniform: [-0.02, 0.02]}
    position_noise: 0.003
    velocity_noise: 0.4
bodies:
  ".*": {mass_scale: {uniform: [0.9, 1.1]}}
  base:
    mass_scale: {uniform: [0.85, 1.45]}
    com_offset: {uniform: [-0.025, 0.025]}
imu:
  rotation_error: {uniform: [-0.025, 0.025]}
  orientation_noise: 0.005
  gyro_bias: {uniform: [-0.02, 0.02]}
  gyro_noise: 0.08
