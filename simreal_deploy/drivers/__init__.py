"""What connects the servo loop to a robot, simulated or real."""
