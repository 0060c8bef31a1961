"""Keeps the last seconds before a fault on hardware, whether or not the run is recorded.

robot_node starts the `keeper` through `handle`. At a fault, the keeper starts a `writer`.
"""
