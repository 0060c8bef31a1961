# The SO-101 arm, with the 12 V Feetech STS3215 servo.
format: 1
model: ../../models/robots/so101.xml
joints:
  ".*": {max_torque: 2.9, max_speed: 4.5, max_temperature: 65, safe_kp: 17.8, safe_kd: 0}
