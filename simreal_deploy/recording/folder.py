"""Where a recording may go."""

import os
from pathlib import Path

from simreal_deploy.common.errors import InputError


def require_free(folder: Path) -> None:
    """Refuse a place that holds anything, or that cannot be written."""
    try:
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    except OSError as error:
        problem = f"cannot be used ({error.strerror}); record to another folder"
        raise InputError(problem, file=folder) from None
    if taken:
        raise InputError("exists already, and is never overwritten; name a new folder", file=folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot be made in {nearest}; record to another folder", file=folder)
