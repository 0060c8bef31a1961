# A Unitree H1, with the vendor's limits. The IMU's frame is the pelvis's, into which the driver
# turns the torso's readings. For a policy trained on the torso's, add `imu: {site: imu}`.
format: 1
model: h1
# For a --model with hands, whose motors the driver does not reach.
freeze_if_present: ["(.*_)?(hand|finger|thumb|index|middle|ring|little|pinky)_.*"]
# Later patterns override earlier ones. Each also matches a leg joint, to suit a model of legs only.
joints:
  ".*": {max_torque: 18, max_speed: 20, safe_kd: 2}
  ".*(ankle|shoulder_pitch|shoulder_roll).*": {max_torque: 40, max_speed: 9, safe_kd: 3}
  ".*(hip|torso).*": {max_torque: 200, max_speed: 23, safe_kd: 8}
  ".*knee.*": {max_torque: 300, max_speed: 14, safe_kd: 8}
drivers:
  unitree: {variant: h1}
