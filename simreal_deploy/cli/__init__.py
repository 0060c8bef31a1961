"""The `simreal` command."""
