"""simreal identify"""

import contextlib
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.log_options import reads_logs, with_robot
from simreal_deploy.cli.options import ModelOption, RobotOption, positive
from simreal_deploy.cli.progress import progress
from simreal_deploy.cli.worker_options import (
    SchedulerOption,
    WorkersOption,
    check_workers,
    open_executor,
)
from simreal_deploy.common.errors import InputError, SimrealError, listed
from simreal_deploy.common.names import repeated
from simreal_deploy.common.share import user_path
from simreal_deploy.recording.reading.options import LogOptions

if TYPE_CHECKING:
    from simreal_deploy.sysid.core.checkpoints import Checkpoints
    from simreal_deploy.sysid.core.method import Fit


@reads_logs
def identify_command(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Bags, CSV files or NPZ files.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new world file.")],
    robot: RobotOption = "",
    model: ModelOption = "",
    method: Annotated[
        str,
        typer.Option(
            help="least-squares, spi, dropo, actuator_net, delta or heat. Unset: by the logs."
        ),
    ] = "",
    fit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD",
            help="Such as command_delay, joints.friction or joints.damping:shared=0:2. "
            "Unset: what helps on held-out data.",
        ),
    ] = None,
    world: Annotated[
        str, typer.Option(metavar="BASE", help="The world to start from; it gives all the rest.")
    ] = "",
    report: Annotated[Path | None, typer.Option(help="A new file, for a page with plots.")] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Write numbers, not distributions.")
    ] = False,
    keep_worse: Annotated[
        bool, typer.Option("--keep-worse", help="Write a fit that does not beat the nominal model.")
    ] = False,
    effort: Annotated[
        float, typer.Option(callback=positive, help="Scales how much is simulated.")
    ] = 1.0,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="The method's own.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws what is held out, and any samples.")] = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    *,
    options: LogOptions,
) -> None:
    """Fit a world to a robot's logs, and say what they cannot tell."""
    from simreal_deploy.analysis.log_units import require_radians
    from simreal_deploy.pages.output import write_new
    from simreal_deploy.recording.reading.log import read_log
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.core.checkpoints import Checkpoints
    from simreal_deploy.sysid.core.fit_context import FitContext
    from simreal_deploy.sysid.core.method import Problem, load_method
    from simreal_deploy.sysid.export.format import as_text
    from simreal_deploy.sysid.identify import fingerprint, identify

    output = user_path(output)
    report = report and user_path(report)
    check_workers(workers, scheduler)
    _check_paths(logs, output, report)
    if method:
        load_method(method)
    options = with_robot(options, robot, model)
    loaded = options.robot
    base = World.load(world)
    assumed = []

    def say(text: str) -> None:
        if text not in assumed:
            assumed.append(text)
            print_assumptions([text])

    with progress("reading", brief=True) as advance:
        read = [read_log(user_path(path), options, advance) for path in logs]
    if loaded:
        for log in read:
            require_radians(loaded, log)
    problem = Problem(
        logs=read,
        given_robot=loaded,
        base=base,
        words=tuple(fit or ()),
        seed=seed,
        effort=effort,
        options=_settings(settings or ()),
        output=output,
        say=say,
    )
    for text in loaded.assumptions() if loaded else ():
        say(text)
    checkpoints = Checkpoints(
        output.with_name(f"{output.name}.partial"), fingerprint(problem, method)
    )
    if len(checkpoints):
        print(f"resuming: {len(checkpoints)} steps were done, in {checkpoints.folder}", flush=True)
    with (
        open_executor(workers, scheduler) as executor,
        _resumable(checkpoints),
        progress("fitting") as advance,
    ):
        work = FitContext(loaded, executor=executor, checkpoints=checkpoints, progress=advance)
        method, found = identify(problem, work, method)
    print(as_text(found), flush=True)
    origin = [
        f"Fitted by simreal identify: {method}, seed {seed}",
        f"Logs: {listed(map(str, logs), 20)}",
        *([f"Robot: {robot}"] if robot else []),
        *([f"What was not fitted is from {world}"] if world else []),
    ]
    if report:
        from simreal_deploy.sysid.export.page import as_page

        write_new(report, as_page(found, origin, assumed))
        print(f"wrote {report}")
    if not (found.improves or keep_worse):
        again = "add --keep-worse" + (" and leave --report out" if report else "")
        raise SimrealError(
            f"the fit does not beat the nominal model on held-out data, so {output} was not "
            f"written; record richer motion or fit other parameters, after removing "
            f"{checkpoints.folder}; or to write it from there, {again}"
        )
    _write(found, output, origin, plain=plain)
    checkpoints.discard()


def _check_paths(logs: Sequence[Path], output: Path, report: Path | None) -> None:
    from simreal_deploy.pages.output import require_new

    for path in filter(None, (output, report)):
        require_new(path)
    if report and report.resolve() == output.resolve():
        raise InputError("is given for both -o and --report; give each its own", file=output)
    if twice := repeated([str(user_path(path).resolve()) for path in logs]):
        raise InputError(
            "is given twice, and would be checked against itself; keep one", file=twice
        )


def _settings(given: Sequence[str]) -> dict[str, object]:
    from simreal_deploy.common.yaml_file import parse_yaml

    found: dict[str, object] = {}
    for name, sign, text in (each.partition("=") for each in given):
        if not sign:
            raise InputError(f"{name!r} has no value; write it as {name}=VALUE", field="--set")
        try:
            found[name] = parse_yaml(text)
        except InputError:
            found[name] = text
    return found


@contextlib.contextmanager
def _resumable(checkpoints: "Checkpoints") -> Iterator[None]:
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        kept = f"; the same command goes on from {checkpoints.folder}" if len(checkpoints) else ""
        raise SimrealError(f"the fit was interrupted{kept}") from None
    except InputError as error:
        if error.file != checkpoints.folder:
            checkpoints.discard()  # the mended command is another fit
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)


def _write(found: "Fit", output: Path, origin: Sequence[str], *, plain: bool) -> None:
    from simreal_deploy.common.output import together, write_new
    from simreal_deploy.sysid.export.world_file import world_text

    beside = {output.parent / name: data for name, data in found.space.base.side_files().items()}
    files: dict[Path, str | bytes] = {
        path: data
        for path, data in {**beside, **found.files}.items()
        if not (path.is_file() and path.read_bytes() == data)
    }
    files[output] = world_text(found, origin, plain=plain)
    with together():
        for path, data in files.items():
            write_new(path, data)
    for path in files:
        print(f"wrote {path}")
