"""What a model in a world would have done with a log's commands."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simreal_deploy.analysis.log_joints import shared_joints
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.plant import BLEW_UP, Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.hanging import hangs, on_the_ground
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer, max_delay, tick_period
from simreal_deploy.sysid.core.runs import Run, split_runs

PREDICTED = ("joint_pos", "joint_vel", "joint_torque")


def predict(
    robot: Robot,
    world: World,
    run: Run,
    signals: Sequence[str] = ("joint_pos",),
    *,
    grounded: bool = False,
) -> dict[str, Floats]:
    """Open loop from the run's first state. Each signal is (T, size), at the run's own times."""
    space = Space([], world)
    period = tick_period(robot)
    starts = [(0, float(run.time[0]))]
    clips = Clips.cut([run], starts, run.duration, period, max_delay(space), stride=1)
    clips = on_the_ground(robot, clips) if grounded else clips
    found = Replayer(robot, space).play(np.zeros((1, 0)), clips, signals)
    grid = run.time[0] + period * np.arange(clips.ticks + 1)
    return {
        name: np.transpose([np.interp(run.time, grid, column) for column in rows[0, 0].T])
        for name, rows in found.items()
    }


def predict_log(
    robot: Robot, world: World, log: Log, say: Callable[[str], None] = lambda _: None
) -> dict[str, Floats]:
    """With the log's own rows and joints; NaN where it has no command, or the robot no joint."""
    Draw(world, robot, 1)  # a refusal from here names the world's file
    runs, notes = split_runs(log, robot)
    if world.networks():
        notes += Plant(robot, world=world).motors.assumptions
    in_the_air, why = hangs(robot, runs, world)
    if robot.floating:
        drifting = "; it starts upright and at rest, and with no policy it may soon fall"
        notes.append(why + drifting * (not in_the_air))
    if deterministic(world).content() != world.content():
        notes.append("each distribution is at its centre, with no noise, jitter, loss or pushes")
    if len(runs) > 1:
        notes.append(f"the log has {len(runs)} unbroken runs, each replayed from its first state")
    for note in notes:
        say(note)
    columns, joints = shared_joints(robot, log.joint_names)
    found = {name: np.full((len(log), len(log.joint_names)), np.nan) for name in PREDICTED}
    for run in runs:
        for name, rows in predict(robot, world, run, PREDICTED, grounded=not in_the_air).items():
            if np.isnan(rows).any():
                raise SimrealError(BLEW_UP)
            found[name][run.rows, columns] = rows[:, joints]
    return found


def error_lines(robot: Robot, log: Log, predicted: Floats) -> Iterator[str]:
    errors = 1e3 * (predicted - log.columns["joint_pos"])
    columns = np.flatnonzero(np.isfinite(errors).any(axis=0))
    names = [log.joint_names[at] for at in columns]
    units = ["mm" if robot.slides[robot.index(name)] else "mrad" for name in names]
    whole = "all joints", " or ".join(dict.fromkeys(units)), errors
    width = max(map(len, [*names, whole[0]]))
    for name, unit, error in [*zip(names, units, errors.T[columns], strict=True), whole]:
        rms = np.sqrt(np.nanmean(np.square(error)))
        mean = np.nanmean(np.abs(error))
        yield f"{name:<{width}}  RMSE {rms:7.2f}  MAE {mean:7.2f} {unit}"
