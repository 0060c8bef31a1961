"""LEAPP: networks that take raw state and give final targets, and a file that wires them."""
