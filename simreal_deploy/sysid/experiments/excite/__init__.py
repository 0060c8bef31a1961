"""Excitation signals for identifying a robot's joints, played as ordinary bundles."""
