"""Runs a script that plays a policy in MuJoCo, and writes a trace of it."""
