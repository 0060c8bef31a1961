# What a camera's policy meets outside training. It names no joint or body, so it fits any robot.
# These are plausible ranges for a camera that was aligned by eye, not measurements.
format: 1
camera:
  position_error: {uniform: [-0.005, 0.005]}
  rotation_error: {uniform: [-0.02, 0.02]}
  fov_scale: {uniform: [0.98, 1.02]}
  delay: {uniform: [0.02, 0.08]}
  depth_noise: {uniform: [0.0, 0.01]}
  depth_holes: {uniform: [0.0, 0.05]}
appearance:  # only RGB cameras see it
  light_scale: {uniform: [0.5, 1.2]}
  light_colour: {uniform: [0.85, 1.15]}
  light_tilt: {uniform: [0.0, 1.1]}
  ambient_light: {uniform: [0.0, 0.3]}
  textures: 0.9
  object_tint: 0.1
  distractors: {uniform: [0, 30]}
