"""The guard: modes, limits and monitors."""
