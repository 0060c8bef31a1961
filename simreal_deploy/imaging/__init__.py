"""A real camera's images, without ROS: decoding, fitting to training's camera, and watching."""
