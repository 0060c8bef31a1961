"""A thermal model of the motors, from logged torques and temperatures."""
