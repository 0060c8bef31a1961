"""LeRobot's ACT checkpoints, read with neither LeRobot nor torch."""
