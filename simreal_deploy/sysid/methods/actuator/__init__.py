"""Learns the motors' torque from logs, with no model of the robot."""
