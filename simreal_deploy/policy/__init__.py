"""Bundles, and the runtime that turns a state into a motor command."""
