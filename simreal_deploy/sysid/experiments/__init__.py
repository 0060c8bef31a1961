"""Motions that make parameters identifiable: `simreal excite` and `simreal explore`."""
