"""Learns a correction of the motors' commands for what a fitted world leaves out."""
