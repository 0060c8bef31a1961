# Every convention of this policy. The keys are described in docs/bundle.md.
format: 1
source: training/so101_see
rate: 50
joints:
  - {name: shoulder_pan, default: 0.0, kp: 7.7, kd: 0}
  - {name: shoulder_lift, default: -1.2, kp: 7.7, kd: 0}
  - {name: elbow_flex, default: 0.9, kp: 7.7, kd: 0}
  - {name: wrist_flex, default: 1.2, kp: 7.7, kd: 0}
held_joints:
  - {name: wrist_roll, kp: 7.7, kd: 0}
  - {name: gripper, kp: 7.7, kd: 0}
objects:
  cube:
    size: 0.03
    pos:
      - {uniform: [0.17, 0.29]}
      - {uniform: [-0.15, 0.15]}
      - 0.015
    rpy:
      - 0
      - 0
      - {uniform: [-0.785, 0.785]}
    mass: 0.02
    colour: [0.1, 0.7, 0.2]
goal:
  object: cube
  body: tip
  offset: [0, 0, 0.03]
images:
  rgb:
    topic: camera/color/image_raw
    camera:
      kind: rgb
      width: 128
      height: 96
      fov: [1.0472, 0.8173]
      rate: 10
      mount: {pos: [0.48, 0.0, 0.36], quat: [0.0, -0.41232, 0.0, 0.91104]}
    steps:
      - {step: resize, width: 64, height: 48, method: area}
      - {step: rescale, range: [0, 255]}
      - channels_first
    max_age: 0.5
encoders:
  tracker: {network: {file: tracker.onnx, state: {memory: next_memory}}, image_inputs: {image: {image: rgb}}, every: 5}
observations:
  obs:
    terms:
      - {term: network_output, network: tracker}
      - last_target_rel
      - joint_pos_rel
action:
  chunk: {length: 10, every: 5}
  groups:
    - {type: position}
sha256:
  policy.onnx: 7cc20c2dce5ca89c5a4105e402fdcfdd95cf9dcc9c39968d58b6a6545cd51230
  tracker.onnx: a0e565b398ebbece8120c9932861b61a12730196a5e1a6482c7caa058b02f51c
