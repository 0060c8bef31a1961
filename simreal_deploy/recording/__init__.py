"""Recordings: rosbag2 folders in MCAP."""
