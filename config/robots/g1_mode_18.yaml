# A Unitree G1 with 29 joints and mode_machine 18. Each limit is the lower of the vendor's URDF
# and its newer table of motors. The IMU's frame is the pelvis's.
format: 1
model: g1_mode_18
# For a --model with hands, whose motors the driver does not reach.
freeze_if_present: ["(.*_)?(hand|finger|thumb|index|middle|ring|little|pinky)_.*"]
# Later patterns override earlier ones. Each also matches a leg joint, to suit a model of legs only.
joints:
  ".*": {max_torque: 13.4, max_speed: 27, safe_kd: 1, max_temperature: 85}
  "(?!.*wrist_(pitch|yaw)).*": {max_torque: 25, max_speed: 34.1, safe_kd: 3}
  ".*(shoulder|ankle)_pitch.*": {max_speed: 30.6}
  "(.*ankle|waist)_(pitch|roll).*": {max_torque: 60, max_speed: 26.9}
  ".*ankle.*": {max_torque: 35, max_speed: 30}
  "(.*hip|waist)_yaw.*": {max_torque: 77, max_speed: 32, safe_kd: 6}
  ".*(hip_pitch|hip_roll|knee).*": {max_torque: 121, max_speed: 20, safe_kd: 6}
drivers:
  unitree: {variant: g1_mode_18}
