"""The methods of `simreal identify`, a folder each."""
