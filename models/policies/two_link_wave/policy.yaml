# Swings the example arm to and fro. training/make_two_link_wave.py writes this bundle.
format: 1
rate: 50
joints:
  - {name: shoulder, default: -0.5, kp: 60, kd: 3}
  - {name: elbow, default: 0.8, kp: 30, kd: 1}
observations:
  obs:
    terms:
      - {term: clock, period: 2.0}
      - {term: joint_pos_rel}
action:
  filter: {weight: 0.2}
  groups:
    - {type: position, scale: 0.5}
sha256:
  policy.onnx: 6a537b7e04f61cb1ff73b66fbbc1b326823695a1866154200c64af75d2491b63
