"""Errors, users' files and names: what every other layer builds on."""
