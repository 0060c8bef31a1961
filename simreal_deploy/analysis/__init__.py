"""Checks of a policy before it meets a robot."""
