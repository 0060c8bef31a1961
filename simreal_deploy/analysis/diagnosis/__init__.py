"""Finds the layer in which a run's problem lies: policy, simulator, perception or control."""
