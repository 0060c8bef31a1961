"""Ticks logged in a training simulator."""
