"""Bounded least squares on open-loop replays, for robots that are fixed or hang."""
