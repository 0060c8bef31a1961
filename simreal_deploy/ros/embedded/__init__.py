"""ROS inside processes that are not our nodes: drivers, the sensor relay and emulators."""
