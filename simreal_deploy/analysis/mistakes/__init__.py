"""Names what a bundle does differently from a trace of its training."""
