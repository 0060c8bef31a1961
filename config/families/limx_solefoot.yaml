format: 1
title: LimX sole foot
extends: limx_pointfoot
keys:
  kd: null
  leg_kd: control.damping
  ankle_kd: control.ankle_joint_damping
  gait_frequency: gait.frequencies
  swing_height: gait.swing_height
values:
  kd: {".*": $leg_kd, ankle: $ankle_kd}
terms:
  unused_commands: {term: constant, size: 2}
