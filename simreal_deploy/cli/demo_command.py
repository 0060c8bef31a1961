"""simreal demo"""

import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from simreal_deploy.cli.options import positive
from simreal_deploy.common.errors import SimrealError

SPEED = 0.5  # m/s


def demo_command(
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Unset: a new folder in recordings/.")
    ] = None,
    duration: Annotated[float, typer.Option(callback=positive, help="s of walking.")] = 10.0,
) -> None:
    """Walk the simulated Go2 through the ROS 2 nodes, and record it."""
    from simreal_deploy.recording.summary import run_summary
    from simreal_deploy.ros.stack import Stack
    from simreal_deploy.ros.supervisor import supervise

    folder = record or Path("recordings", time.strftime("demo-%Y%m%d-%H%M%S"))
    named: dict[str, Any] = {"policy": "go2_walk", "robot": "go2", "world": "realistic"}
    named["command"] = f"{SPEED},0,0"
    words = " ".join(f"--{key} {value}" for key, value in named.items())
    print(
        f"simreal run {words} --start --lockstep --duration {duration:g} --record {folder}",
        flush=True,
    )
    stack = Stack(**named, start=True, lockstep=True, duration=duration, record=str(folder))
    status = supervise(stack.plan())
    if (folder / "metadata.yaml").is_file():
        print(f"\n{run_summary(folder)}")
    elif status == 0:
        raise SimrealError(f"{folder} has no whole recording; see recorder_node's messages above")
    if status == 0:
        print(f"\n{_next_steps(folder, words)}")
    raise typer.Exit(status)


def _next_steps(folder: Path, words: str) -> str:
    activate = Path(sys.prefix, "bin/activate")
    bag = shlex.quote(str(folder))
    steps = [
        f"simreal report {bag} -o demo.html",
        f"simreal replay {bag}",
        f"simreal run {words} --start",
    ]
    if activate.is_file() and not shutil.which("simreal"):  # as after `make demo`
        steps.insert(0, f". {shlex.quote(str(activate))}")
    return "\n  ".join(["Next: plot the run, replay it, or drive the robot with the keys.", *steps])
