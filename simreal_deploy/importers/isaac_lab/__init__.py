"""Isaac Lab: its dump of a training config, and its IO descriptors."""
