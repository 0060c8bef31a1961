"""Motions that show what a robot's joints are like, played as ordinary bundles."""
