"""Plots and HTML, for every report."""
