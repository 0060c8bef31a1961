"""A robot's description, its state and the command to its motors."""
