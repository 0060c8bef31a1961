"""Cameras in the simulator: a frame from a plant's state, and when a policy gets it."""
