# A Unitree G1 whose waist only turns, with 27 joints: mode_machine 3, 6, 12, 14 or 16.
# Where the vendor's revisions differ, each limit is the lowest. The IMU's frame is the pelvis's.
format: 1
model: g1
freeze_if_present:
  - "waist_(roll|pitch).*"
  - "(.*_)?(hand|finger|thumb|index|middle|ring|little|pinky)_.*"  # the driver does not reach hands
# Later patterns override earlier ones. Each also matches a leg joint, to suit a model of legs only.
joints:
  ".*": {max_torque: 5, max_speed: 22, safe_kd: 1, max_temperature: 85}
  "(?!.*wrist_(pitch|yaw)).*": {max_torque: 25, max_speed: 37, safe_kd: 3}
  "(.*ankle|waist)_(pitch|roll).*": {max_torque: 35, max_speed: 30}
  "(.*hip|waist)_yaw.*": {max_torque: 88, max_speed: 32, safe_kd: 6}
  ".*hip_(pitch|roll).*": {max_torque: 88, max_speed: 20, safe_kd: 6}
  ".*knee.*": {max_torque: 139, max_speed: 20, safe_kd: 6}
drivers:
  unitree: {variant: g1_locked_waist}
