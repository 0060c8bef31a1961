"""`simreal align`: lays a real camera's image over the simulated one, and says how they differ."""
