"""simreal capture"""

import math
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.options import positive
from simreal_deploy.common.errors import InputError


def capture_command(
    script: Annotated[
        list[str], typer.Argument(metavar="-- python SCRIPT ARGS...", help="What plays the policy.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The trace's new NPZ file.")],
    command: Annotated[
        str | None,
        typer.Option(
            metavar="VX,VY,WZ", help="The command that the script holds; none if it takes none."
        ),
    ] = None,
    press: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A key or a typed line that starts the policy; in order."),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="S", help="The longest that one run may take.", callback=positive),
    ] = 300.0,
) -> None:
    """Run a script that plays a policy in MuJoCo, and write a trace for `simreal import`."""
    from simreal_deploy.capture.capture import capture
    from simreal_deploy.capture.script import Script

    def notify(text: str) -> None:
        print(f"note: {text}", file=sys.stderr, flush=True)

    takes_command = (command or "").lower() != "none"
    held = _twist(command) if command is not None and takes_command else None
    captured = capture(Script(script, press or [], timeout), output, held, takes_command, notify)
    print(captured.summary)
    for assumption in captured.assumptions:
        print(f"assumed: {assumption}")
    print(f"wrote {output}")
    network = shlex.quote(captured.network) if Path(captured.network).is_file() else "NETWORK"
    print(
        f"next: simreal import {network} --trace {shlex.quote(str(output))} --robot ROBOT -o BUNDLE"
    )


def _twist(text: str) -> list[float]:
    try:
        values = [float(word) for word in text.split(",")]
    except ValueError:
        values = []
    if len(values) != 3 or not all(map(math.isfinite, values)):
        problem = f"{text!r} does not fit; write VX,VY,WZ in m/s and rad/s, or none"
        raise InputError(problem, field="--command")
    return values
