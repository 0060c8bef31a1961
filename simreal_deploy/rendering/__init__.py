"""Images and videos of a robot, drawn by MuJoCo without a display."""
