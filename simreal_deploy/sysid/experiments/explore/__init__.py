"""Optimal experiment design: the motion that is most informative about a world's parameters."""
