"""Replays the trace through the runtime, under the conventions that were inferred."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from simreal_deploy.common import schema
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.inference.columns import InputColumns
from simreal_deploy.importers.inference.refusals import not_from_reset, spans
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.traces.trace import Trace

TOLERANCE = 1e-4  # of a value's size, or of 1


def verify(
    draft: Draft, trace: Trace, robot: Robot, actions: Floats, columns: InputColumns
) -> None:
    """The logged actions are fed back, as some networks amplify the rounding of their own."""
    document = draft.document()
    with tempfile.TemporaryDirectory() as folder:
        for name, original in draft.bundled_files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, Path(folder, name))
        try:
            contract = schema.parse(Contract, document | {"sha256": {}})
            policy = Policy(Bundle(Path(folder), contract, saved=False), robot)
        except InputError as error:
            error.file = trace.path
            raise
    state = RobotState.zeros(robot)
    observations = []
    commands = []
    for tick in range(trace.ticks):
        trace.fill(state, tick)
        own, _, motors = policy.follow(
            state, trace.command[tick], trace.observation[tick], actions[tick]
        )
        observations.append(own)
        commands.append(motors)

    rounding, jump = columns.allowances
    errors = np.abs(np.array(observations) - trace.observation)
    _require(trace, "observation", np.minimum(errors, np.abs(errors - jump)), 2 * rounding, [])
    for key in ("target_pos", "target_vel"):
        if (wanted := getattr(trace, key)) is not None:
            errors = np.abs(np.array([getattr(motors, key) for motors in commands]) - wanted)
            _require(trace, key, np.where(np.isnan(wanted), 0.0, errors), 0.0, robot.joint_names)


def _require(
    trace: Trace, key: str, errors: Floats, rounding: Floats | float, names: list[str]
) -> None:
    sizes = np.maximum(np.abs(np.nan_to_num(getattr(trace, key))).max(axis=0), 1.0)
    wrong: Flags = ~(errors <= TOLERANCE * sizes + rounding)
    if not wrong.any():
        return
    places = np.flatnonzero(wrong.any(axis=0)).tolist()
    what = listed([names[place] for place in places]) if names else spans(places)
    if wrong[0].any() and not wrong[trace.ticks // 10 :].any():
        raise not_from_reset(trace, key, f"only the first ticks differ, in {what}")
    problem = (
        f"the conventions that fit best do not reproduce {what} (off by {errors[wrong].max():.2g}, "
        f"from tick {wrong.any(axis=1).argmax()}); write the policy.yaml yourself, and test it "
        "with `simreal check --trace`"
    )
    raise InputError(problem, file=trace.path, field=key)
