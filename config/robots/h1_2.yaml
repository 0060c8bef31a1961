# A Unitree H1-2 without hands, with the vendor's limits. MuJoCo Menagerie has no H1-2, so give
# --model, such as h1_2_description/h1_2_handless.xml from unitreerobotics/unitree_ros.
# The IMU's frame is the pelvis's, into which the driver turns the torso's readings.
format: 1
# Later patterns override earlier ones. Each also matches a leg joint, to suit a model of legs only.
joints:
  ".*": {max_torque: 19, max_speed: 31.4, safe_kd: 1, max_temperature: 85}
  "(?!.*wrist).*": {max_torque: 18, max_speed: 20, safe_kd: 2}
  ".*(ankle|shoulder)_(pitch|roll).*": {max_torque: 40, max_speed: 9, safe_kd: 3}
  ".*ankle_pitch.*": {max_torque: 60}
  ".*(hip|torso).*": {max_torque: 200, max_speed: 23, safe_kd: 8}
  ".*knee.*": {max_torque: 300, max_speed: 14, safe_kd: 8}
drivers:
  unitree: {variant: h1_2}
