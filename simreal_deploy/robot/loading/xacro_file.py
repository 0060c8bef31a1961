"""Expands a xacro file in a process of its own, which bounds its time and memory."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.loading.notes import Notes

TIMEOUT = 60.0  # s on the clock; the process limits its own processor time
_PROCESS = "simreal_deploy.robot.loading.xacro_process"
_TOO_MUCH = "takes too long to expand; look for a macro or an expression without an end"


def expand(path: Path, arguments: Mapping[str, str], notes: Notes) -> bytes:
    """The URDF."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", _PROCESS, str(path), json.dumps(dict(arguments))],
            cwd=Path(__file__).parents[3],  # -m imports from here, so it must not be the user's
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(_TOO_MUCH) from None
    if done.returncode < 0:
        raise InputError(_TOO_MUCH)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"cannot be expanded ({reason}); install this package's requirements")
    answer = json.loads(done.stdout)
    if "problem" in answer:
        raise InputError(answer["problem"])
    for text, parts in answer["notes"].items():
        if parts:
            notes.add(text, *parts)
    return str(answer["urdf"]).encode()
