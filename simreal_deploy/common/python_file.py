"""Runs a Python file that the user has named on the command line."""

import importlib.util
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

from simreal_deploy.common.errors import InputError, one_line


def run_file(path: Path, kind: str) -> ModuleType:
    """`kind` is what the file is to the user, such as a plugin."""
    name = re.sub(r"\W", "_", f"simreal_{kind}_{path.stem}")
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise InputError(f"is no Python file; check the {kind}'s path", file=path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{failure_text(error)}; fix the {kind}", file=path) from None
    return module


def failure_text(error: Exception) -> str:
    """One line on an error in a user's code, with the place unless it was the call that failed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = frames[-1].filename == frames[0].filename or frames[-1].filename.startswith("<")
    where = "" if own else f" at {frames[-1].filename}:{frames[-1].lineno}"
    return f"{type(error).__name__}{where}: {one_line(error)}"
