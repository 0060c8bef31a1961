"""Trains `so101_see`, which finds a cube with one RGB camera and brings the gripper to it."""
