"""simreal evaluate"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simreal_deploy.cli.options import (
    DriverOption,
    FirstRunOption,
    MaxTiltOption,
    PluginOption,
    RobotOption,
    SwitchToOption,
    WorldOption,
)
from simreal_deploy.cli.progress import progress
from simreal_deploy.cli.video_options import (
    PANEL,
    AzimuthOption,
    ElevationOption,
    SizeOption,
    view_of,
)
from simreal_deploy.cli.worker_options import (
    SchedulerOption,
    WorkersOption,
    check_workers,
    open_executor,
)
from simreal_deploy.common.errors import Exit, InputError
from simreal_deploy.common.share import user_path

if TYPE_CHECKING:
    from simreal_deploy.analysis.evaluation.evaluate import Evaluation
    from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
    from simreal_deploy.rendering.camera import View

# Episodes, and s of each. An envelope runs them some sixty times over.
USUAL = (100, 10.0)
FOR_ENVELOPE = (20, 5.0)


def _threshold(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Thresholds: exit 1 unless all are met")


def evaluate_command(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name.")],
    robot: RobotOption,
    world: WorldOption = "",
    driver: DriverOption = "mujoco",
    first_run: FirstRunOption = 1.0,
    max_tilt: MaxTiltOption = None,
    command: Annotated[
        str,
        typer.Option(
            help="One to hold, such as 0.5,0,0; a _ is drawn. Unset: whole runs, with changes."
        ),
    ] = "",
    settled: Annotated[
        bool, typer.Option("--settled", help="Leave out standing up and the final stop: faster.")
    ] = False,
    ramp: Annotated[
        bool, typer.Option(help="Limit how fast a velocity command changes, as a run does.")
    ] = True,
    search: Annotated[
        bool, typer.Option(help="Run more episodes, if failures are too few to rank their causes.")
    ] = True,
    duration: Annotated[
        float | None, typer.Option(help="s of an episode. Unset: 10, or 5 for an envelope.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="Unset: 100, or 20 for an envelope.")] = None,
    seed: Annotated[int, typer.Option(help="Draws the worlds and commands.")] = 0,
    end_effector: Annotated[
        str | None, typer.Option(metavar="BODY", help="The body that a pose command is for.")
    ] = None,
    switch_to: SwitchToOption = None,
    plugin: PluginOption = None,
    envelope: Annotated[
        bool, typer.Option("--envelope", help="Widen each parameter until the policy fails.")
    ] = False,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="The envelope's parameters: such as delay,slope; all; or joints.friction=0:5.",
        ),
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="A new file, for a page with plots.")] = None,
    junit: Annotated[Path | None, typer.Option(help="A new file, for the thresholds.")] = None,
    video: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.mp4",
            help="A new file, for the first episode that fails, or else the first.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    video_episode: Annotated[
        int | None, typer.Option(help="Show this episode instead.", rich_help_panel=PANEL)
    ] = None,
    size: SizeOption = None,
    azimuth: AzimuthOption = None,
    elevation: ElevationOption = None,
    min_survival: Annotated[float | None, _threshold("Fraction. Unset: 1, in any gate.")] = None,
    max_velocity_error: Annotated[float | None, _threshold("m/s, on average.")] = None,
    max_turn_error: Annotated[float | None, _threshold("rad/s, on average.")] = None,
    max_goal_error: Annotated[float | None, _threshold("m, on average.")] = None,
    max_tracking_error: Annotated[float | None, _threshold("rad, on average.")] = None,
    min_torque_margin: Annotated[
        float | None, _threshold("Fraction of the limit, at worst.")
    ] = None,
    max_clamps: Annotated[float | None, _threshold("Fraction of the ticks, on average.")] = None,
    max_power: Annotated[float | None, _threshold("W, on average.")] = None,
    max_temperature: Annotated[float | None, _threshold("Degrees Celsius, at worst.")] = None,
) -> None:
    """Run a policy many times in a simulated world, behind the guard, and say how it fares."""
    from simreal_deploy.analysis.evaluation import gate
    from simreal_deploy.analysis.evaluation.axes import choose_axes
    from simreal_deploy.analysis.evaluation.evaluate import evaluate, with_search
    from simreal_deploy.analysis.evaluation.format import as_text
    from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
    from simreal_deploy.pages.output import write_new
    from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
    from simreal_deploy.sim.world import World

    given = {
        "min_survival": min_survival,
        "max_velocity_error": max_velocity_error,
        "max_turn_error": max_turn_error,
        "max_goal_error": max_goal_error,
        "max_tracking_error": max_tracking_error,
        "min_torque_margin": min_torque_margin,
        "max_clamps": max_clamps,
        "max_power": max_power,
        "max_temperature": max_temperature,
    }
    thresholds = {name: value for name, value in given.items() if value is not None}
    html = html and user_path(html)
    junit = junit and user_path(junit)
    check_workers(workers, scheduler)
    _check_outputs(html, junit, gated=bool(thresholds))
    video = video and user_path(video)
    view = _video_view(video, video_episode, size, azimuth, elevation)
    envelope = envelope or bool(vary)
    usual_episodes, usual_duration = FOR_ENVELOPE if envelope else USUAL
    plugins = tuple(plugin or ())
    sources = Sources(bundle, robot, plugins, max_tilt=max_tilt or 0.0, switch_to=switch_to)
    subject = PolicyUnderTest(sources)
    plan = EvaluationPlan(
        subject,
        World.load(world),
        command=command,
        duration=usual_duration if duration is None else duration,
        episodes=usual_episodes if episodes is None else episodes,
        seed=seed,
        end_effector=end_effector,
        driver=driver,
        first_run=first_run,
        settled=settled or envelope,
        ramped=ramp,
    )
    gate.check_thresholds(thresholds, plan)
    if not 0 <= (video_episode or 0) < plan.episodes:
        problem = f"is {video_episode}; give one of the episodes 0 to {plan.episodes - 1}"
        raise InputError(problem, field="--video-episode")
    axes, left_out = choose_axes(plan, vary or ()) if envelope else ([], [])
    plan.notes += left_out
    aside = sys.stderr if as_json else sys.stdout
    for note in plan.notes:
        print(f"assumed: {note}", file=aside, flush=True)
    with open_executor(workers, scheduler) as executor:
        with progress("evaluating") as report:
            result = evaluate(plan, thresholds, axes, executor, report)
        if search and result.unexplained:
            with progress("searching for the failures' causes") as report:
                result = with_search(result, plan, executor, report)
    print(json.dumps(result.as_json(), allow_nan=False) if as_json else as_text(result), flush=True)
    if junit:
        write_new(junit, gate.junit(result.thresholds, result.bundle, as_text(result)))
    if html:
        from simreal_deploy.analysis.evaluation.page import as_page

        write_new(html, as_page(result))
    if video and view:
        print(f"\n{_write_video(video, view, plan, result, video_episode)}", file=aside)
    raise typer.Exit(Exit.DONE if result.passed else Exit.FAULT)


def _video_view(
    video: Path | None,
    episode: int | None,
    size: str | None,
    azimuth: float | None,
    elevation: float | None,
) -> "View | None":
    """Refuses a video that could not be made, before any episode runs."""
    if video is None:
        flags = {"video-episode": episode, "size": size, "azimuth": azimuth, "elevation": elevation}
        if given := [name for name, value in flags.items() if value is not None]:
            raise InputError("is for a video; add --video FILE.mp4", field=f"--{given[0]}")
        return None
    from simreal_deploy.rendering.video_file import require_video

    view = view_of(size, azimuth, elevation)
    require_video(video, view)
    return view


def _write_video(
    path: Path, view: "View", plan: "EvaluationPlan", result: "Evaluation", wanted: int | None
) -> str:
    """Gives what to tell the user."""
    from simreal_deploy.analysis.evaluation.video import choose_episode, film

    episode, which = choose_episode(result, wanted)
    footage, warning = film(plan, episode)
    with progress("rendering") as report:
        footage.write(path, view, report)
    lines = [f"assumed: {note}" for note in footage.scenery.notes] + [f"wrote {path}: {which}"]
    return "\n".join([*lines, f"warning: {warning}"] if warning else lines)


def _check_outputs(html: Path | None, junit: Path | None, *, gated: bool) -> None:
    from simreal_deploy.pages.output import require_new

    for path in filter(None, (html, junit)):
        require_new(path)
    if html and junit and html.resolve() == junit.resolve():
        raise InputError("is given for both --html and --junit; give each its own", file=html)
    if junit and not gated:
        problem = "has nothing to report; add a threshold, such as --min-survival 0.95"
        raise InputError(problem, field="--junit")
