"""The driver for ros2_control's forward command controller, and for Isaac Sim's joint topics."""
