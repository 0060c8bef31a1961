format: 1
title: go2_rl_gym
extends: unitree_rl_gym_no_clock
keys:
  joint_names: mujoco_joint_names
  policy_joints: model_joint_names
