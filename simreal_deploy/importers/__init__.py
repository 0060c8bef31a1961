"""Readers of training frameworks' exports, one a file."""
