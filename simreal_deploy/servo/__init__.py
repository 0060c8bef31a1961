"""The servo process: guard and driver, out of reach of ROS."""
