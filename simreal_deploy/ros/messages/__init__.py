"""Topics, and the conversion of our arrays to and from their messages."""
