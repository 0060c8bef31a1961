"""Optimisers that know nothing of robots."""
