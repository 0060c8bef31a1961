"""The processes that bring a policy its frames: from topics, and from a simulation."""
