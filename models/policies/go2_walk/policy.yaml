format: 1
rate: 50
joints:
- {name: FL_hip_joint, default: 0.0, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: FL_thigh_joint, default: 0.8, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: FL_calf_joint, default: -1.5, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: FR_hip_joint, default: 0.0, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: FR_thigh_joint, default: 0.8, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: FR_calf_joint, default: -1.5, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RL_hip_joint, default: 0.0, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RL_thigh_joint, default: 0.8, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RL_calf_joint, default: -1.5, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RR_hip_joint, default: 0.0, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RR_thigh_joint, default: 0.8, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
- {name: RR_calf_joint, default: -1.5, kp: 30.0, kd: 0.8, stand_kp: 60.0, stand_kd: 2.0}
command:
  kind: twist
  ranges:
    vx: [-0.6, 1.1]
    vy: [-0.5, 0.5]
    wz: [-1.2, 1.2]
observations:
  obs:
    terms:
    - {term: base_ang_vel, history: 3}
    - {term: projected_gravity, history: 3}
    - {term: joint_pos_rel, history: 3}
    - {term: joint_vel, history: 3}
    - {term: last_action, history: 3}
    - {term: command}
    - term: clock
      period: 0.48
      standstill: {below: 0.05, value: 0}
    mean: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, -1.0, 0.0, 0.0, -1.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
      0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    std: [0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15,
      0.15, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25,
      0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25,
      0.25, 0.25, 0.25, 0.25, 0.25, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0,
      5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0,
      5.0, 5.0, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5,
      1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 0.3, 0.3,
      0.3, 0.4, 0.4]
action:
  clip: [-6.0, 6.0]
  groups:
  - {type: position, scale: 0.25}
source: training.go2, seed 1, world go2_training, 2,150,400 samples
sha256: {policy.onnx: 0a1165aa469eecd01d25760d5eb2fc4cb361043591aef7a2a867ad9bbdd205cc}
