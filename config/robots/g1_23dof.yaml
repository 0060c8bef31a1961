# A Unitree G1 with 23 joints: mode_machine 1, 4 or 10.
# Where the vendor's revisions differ, each limit is the lowest. The IMU's frame is the pelvis's.
format: 1
model: g1_23dof
freeze_if_present:
  - "waist_(roll|pitch).*"
  - ".*_wrist_(pitch|yaw).*"
  - "(.*_)?(hand|finger|thumb|index|middle|ring|little|pinky)_.*"  # the driver does not reach hands
# Later patterns override earlier ones. Each also matches a leg joint, to suit a model of legs only.
joints:
  ".*": {max_torque: 25, max_speed: 37, safe_kd: 3, max_temperature: 85}
  ".*ankle.*": {max_torque: 35, max_speed: 30}
  "(.*hip|waist)_yaw.*": {max_torque: 88, max_speed: 32, safe_kd: 6}
  ".*hip_(pitch|roll).*": {max_torque: 88, max_speed: 20, safe_kd: 6}
  ".*knee.*": {max_torque: 139, max_speed: 20, safe_kd: 6}
drivers:
  unitree: {variant: g1_23dof}
