"""The keys of world.yaml, a family to a file. `sim/world.py` puts the families together."""
