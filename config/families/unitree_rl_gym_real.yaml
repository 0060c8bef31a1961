format: 1
title: unitree_rl_gym's deploy_real
extends: unitree_rl_gym
keys:
  period: control_dt
  decimation: null
  motors: leg_joint2motor_idx
hold:
  - {motors: $arm_waist_joint2motor_idx, pose: $arm_waist_target, kp: $arm_waist_kps, kd: $arm_waist_kds}
ignore: [imu_type]
notes:
  - the policy observes the pelvis, into whose frame the driver turns an IMU in the torso (imu.site in the robot file)
