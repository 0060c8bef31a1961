"""Trains `go2_walk`. See docs/training.md."""
