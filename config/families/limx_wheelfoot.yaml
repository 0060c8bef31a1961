format: 1
title: LimX wheel foot
extends: limx_pointfoot
keys:
  kd: null
  leg_kd: control.damping
  wheel_kd: control.wheel_joint_damping
values:
  kd: {".*": $leg_kd, wheel: $wheel_kd}
  wheels: [wheel_L_Joint, wheel_R_Joint]
  wheel_action_scale: $wheel_kd
  wheel_positions: omitted
order: [latent, ang_vel, gravity, dof_pos, dof_vel, action, cmd]
encoders:
  encoder:
    file: encoder.onnx
    order: [ang_vel, gravity, dof_pos, dof_vel, action]
    history: {layout: per_frame, fill: first}
ignore: [size.jointpos_idxs]
