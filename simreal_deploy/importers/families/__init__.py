"""Exports that are read by a description, which is data, and not by a reader of their own."""
