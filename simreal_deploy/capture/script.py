"""Runs the user's script once, with the probe inside it."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from simreal_deploy.capture import probe
from simreal_deploy.capture.probe.session import MAX_WAIT
from simreal_deploy.capture.recording import Recording
from simreal_deploy.common.errors import InputError

MIN_TICKS = 50
QUOTED_LINES = 12
_STARTER = "import simreal_probe.startup\nsimreal_probe.startup.install({folder!r})\n"
_HEADLESS = {
    "MUJOCO_GL": "disable",
    "MPLBACKEND": "Agg",
    "SDL_VIDEODRIVER": "dummy",
    "QT_QPA_PLATFORM": "offscreen",
    "PYTHONUNBUFFERED": "1",
}


@dataclass
class Plan:
    """What the probe does in one run. The default is a survey."""

    ticks: int | None = None
    watched: list[str] = field(default_factory=list)
    """The variables to record."""
    settings: dict[str, list[float]] = field(default_factory=dict)
    """Each variable's or stick's value at each tick."""
    offsets: list[tuple[str, str, int, int, list[float]]] = field(default_factory=list)
    """A network, its input, that input's size, a column, and what is added to it at each tick."""


@dataclass(frozen=True)
class Script:
    words: list[str]
    keys: list[str] = field(default_factory=list)
    timeout: float = 300.0
    """s of one run."""

    def __str__(self) -> str:
        return shlex.join(self.words)

    def error(self, problem: str) -> InputError:
        return InputError(problem, file=self)

    def run(self, plan: Plan) -> Recording:
        with tempfile.TemporaryDirectory(prefix="simreal-capture-") as name:
            folder = Path(name)
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(probe.__path__[0], folder / "simreal_probe", ignore=ignored)
            (folder / "sitecustomize.py").write_text(_STARTER.format(folder=name), "utf-8")
            (folder / "plan.json").write_text(json.dumps(asdict(plan) | {"keys": self.keys}))
            status = self._execute(folder)
            path = folder / "recording.npz"
            recording = Recording.read(path) if path.exists() else None
            if recording is None or recording.ticks < MIN_TICKS // 2:
                raise self.error(self._failure(recording, status) + _last_lines(folder / "output"))
        return recording

    def _execute(self, folder: Path) -> int | None:
        """The exit status, or None if it ran out of time."""
        paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        with (folder / "output").open("wb") as output:
            try:
                process = subprocess.Popen(
                    self.words,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=os.environ | _HEADLESS | {"PYTHONPATH": paths},
                    start_new_session=True,
                )
            except OSError as error:
                remedy = "give the whole command, as in `-- python SCRIPT ARGS...`"
                raise self.error(f"cannot be started ({error.strerror}); {remedy}") from None
        deadline = time.monotonic() + self.timeout
        try:
            while time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(0.2)
                if (folder / "recording.npz").exists():  # its launcher may linger
                    return 0
            return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _failure(self, recording: Recording | None, status: int | None) -> str:
        if status is None:
            return (
                f"did not finish in {self.timeout:g} s; if it is only slow, raise --timeout. A "
                "script that waits for another process cannot be captured"
            )
        if status:
            return f"failed with status {status}; make it run by itself first, from this folder"
        if recording is None or not recording.steps:
            return (
                "never called mujoco.mj_step; give a Python script that simulates the policy "
                "itself, and start it without -I, -E or -S"
            )
        if recording.ending == "idle" or not recording.ticks:
            when = f"for {MAX_WAIT:g} simulated s" if recording.ending == "idle" else "at all"
            return (
                f"called no onnxruntime or torch network {when}; if a key starts its policy, give "
                "that as --press KEY"
            )
        return (
            f"ran its policy for only {recording.ticks} evenly spaced ticks; let it run longer, "
            "and call the network once in a fixed number of steps"
        )


def _last_lines(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4000, 0))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    if any(line.startswith("Traceback") for line in lines):  # the place, and the error
        places = [at for at, line in enumerate(lines) if line.startswith('  File "')]
        own = [at for at in places if "simreal_probe" not in lines[at]]
        lines = lines[max(own, default=0) :]
    quoted = "".join(f"\n  | {line[:200]}" for line in lines[-QUOTED_LINES:])
    return f". Its last words:{quoted}" if quoted else ""
