"""Signals that no sensor gives: base velocity, contact and support."""
