# A worn robot with a load, on a poor link and poor ground. It fits any robot whose floor is a plane.
format: 1
command_delay: {uniform: [0.005, 0.03]}
command_jitter: 0.005
command_loss: 0.05
state_delay: {uniform: [0.0, 0.01]}
state_jitter: 0.002
state_loss: 0.05
ground_friction: {uniform: [0.25, 1.2]}
ground_softness: {uniform: [0.01, 0.04]}
ground_slope: {uniform: [-0.12, 0.12]}
ground_roughness: {uniform: [0.0, 0.03]}
push_speed: {uniform: [0.2, 0.8]}
push_interval: 3
joints:
  ".*":
    strength: {uniform: [0.75, 1.05]}
    kp_scale: {uniform: [0.85, 1.15]}
    kd_scale: {uniform: [0.7, 1.3]}
    load_friction: {uniform: [0.0, 0.15]}
    encoder_offset: {uniform: [-0.03, 0.03]}
    position_noise: 0.003
    velocity_noise: 0.4
bodies:
  ".*": {mass_scale: {uniform: [0.9, 1.1]}}
  base:
    mass_scale: {uniform: [0.9, 1.4]}
    com_offset: {uniform: [-0.03, 0.03]}
imu:
  rotation_error: {uniform: [-0.04, 0.04]}
  drift: [0, 0, {uniform: [-0.01, 0.01]}]
  orientation_noise: 0.005
  gyro_bias: {uniform: [-0.03, 0.03]}
  gyro_noise: 0.08
  accel_noise: 0.5
  velocity_noise: 0.1
camera:
  position_error: {uniform: [-0.015, 0.015]}
  rotation_error: {uniform: [-0.05, 0.05]}
  fov_scale: {uniform: [0.94, 1.06]}
  delay: {uniform: [0.04, 0.12]}
  depth_noise: 0.02
  depth_holes: {uniform: [0.02, 0.1]}
