"""Writes a report to a new file, and never over an old one."""

from simreal_deploy.common.output import require_new, write_new

__all__ = ["require_new", "write_new"]
