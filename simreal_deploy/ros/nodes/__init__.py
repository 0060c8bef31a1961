"""The nodes, and what their processes share."""
