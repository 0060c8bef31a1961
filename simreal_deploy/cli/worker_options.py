"""Where the commands that simulate much do their work."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.common.errors import InputError

if TYPE_CHECKING:
    from simreal_deploy.rollout.executor import Executor

WorkersOption = Annotated[
    int | None, typer.Option(help="Processes on this machine. Unset: one a core.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def check_workers(workers: int | None, scheduler: str | None = None) -> None:
    if workers is not None and workers < 1:
        raise InputError("must be 1 or more", field="--workers")
    if scheduler is not None and not scheduler.strip():
        raise InputError("is empty; give the address, or leave it out", field="--scheduler")
    if workers and scheduler:
        raise InputError("is for this machine; with --scheduler, leave it out", field="--workers")


def open_executor(
    workers: int | None, scheduler: str | None = None
) -> "contextlib.closing[Executor]":
    from simreal_deploy.rollout.cluster import Cluster
    from simreal_deploy.rollout.executor import Executor, cores

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    cluster = Cluster(scheduler, say) if scheduler else None
    return contextlib.closing(Executor(workers or cores(), cluster))
