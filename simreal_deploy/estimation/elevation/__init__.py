"""A height scan from point clouds, without ROS: an elevation map that moves with the robot."""
