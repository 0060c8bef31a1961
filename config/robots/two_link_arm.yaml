format: 1
model: ../../models/robots/two_link_arm.xml
joints:
  shoulder: {max_torque: 10, max_speed: 6}
  elbow: {max_torque: 5, max_speed: 8}
