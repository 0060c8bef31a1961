"""Logs of a policy that walks in simulation, many at once and without ROS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import COMMAND_ROWS
from simreal_deploy.robot.state import state_layout
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.safety.modes import Mode
from simreal_deploy.sysid.methods.spi.footing import SENSED


def record_walks(
    rollout: BatchRollout, commands: Floats, duration: float, signals: Sequence[str] = SENSED
) -> list[Log]:
    """A log for each of a new rollout's robots, as its bag would read. One that faults ends there.

    `commands` is (robots, pieces, columns); each piece holds for an equal part of `duration`.
    They play as written, like a file of commands.
    """
    period = rollout.plant.period
    count, joints = rollout.state.joint_pos.shape
    ticks = round(duration / period)
    layout = state_layout(joints)
    states = np.zeros((count, ticks, rollout.state.data.shape[1]))
    sent = np.zeros((len(COMMAND_ROWS), count, ticks, joints))
    ends = np.full(count, ticks)
    for tick in range(ticks):
        states[:, tick] = rollout.state.data
        ends[rollout.tick(commands[:, tick * commands.shape[1] // ticks], ramped=False)] = tick + 1
        sent[:, :, tick] = rollout.applied.data
        if not rollout.alive.any():
            break
    return [
        Log(
            path=Path(f"walk {at}"),
            time=period * np.arange(end),
            joint_names=list(rollout.robot.joint_names),
            columns={name: states[at, :end, layout[name]] for name in signals}
            | dict(zip(COMMAND_ROWS, sent[:, at, :end], strict=True))
            | {"mode": np.full(end, Mode.RUN.value)},
        )
        for at, end in enumerate(ends.tolist())
    ]
