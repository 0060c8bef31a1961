"""Designs the motion that tells most about a world's parameters."""
