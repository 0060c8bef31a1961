"""Turns a model file, as its author published it, into one that MuJoCo compiles."""
