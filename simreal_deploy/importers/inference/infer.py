"""Infers a draft of a policy.yaml from a network and a trace.

1. `tensors`, `encoders`: find the observations, recurrent state and action, by running.
2. `action_map`: regress each joint's targets on the actions.
3. `matching`, `selection`: regress each column of the observation on the delayed signals.
4. `layout`, `clocks`: find the history, and fit periodic waves to the remaining columns.
5. `scaling`, `pose`, `terms`: write the results as terms, with the shortest decimals that fit.
6. `verify`: replay the trace through the runtime.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.holding import hold_other_joints
from simreal_deploy.importers.inference.action_map import ActionMap
from simreal_deploy.importers.inference.candidates import Candidates
from simreal_deploy.importers.inference.captured import (
    require_same_axes,
    with_damping_as_kd,
    without_earlier_ticks,
)
from simreal_deploy.importers.inference.clips import clamp_commands
from simreal_deploy.importers.inference.clocks import ClockFinder
from simreal_deploy.importers.inference.columns import InputColumns
from simreal_deploy.importers.inference.encoders import Encoders
from simreal_deploy.importers.inference.matching import match_columns
from simreal_deploy.importers.inference.pose import default_pose, write_joints
from simreal_deploy.importers.inference.refusals import (
    require_no_noise,
    require_reset,
    spans,
    unexplained,
)
from simreal_deploy.importers.inference.rounding import FLOAT32_EPS, digits, shortest_decimal
from simreal_deploy.importers.inference.scaling import Scaling
from simreal_deploy.importers.inference.selection import select_matches
from simreal_deploy.importers.inference.tensors import identify_tensors
from simreal_deploy.importers.inference.terms import TermWriter
from simreal_deploy.importers.inference.verify import verify
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.importers.rerooting import flipped_joints, joints_above
from simreal_deploy.policy.columns import numbered, spread
from simreal_deploy.policy.contract import CommandSpec
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace

MIN_TICKS = 50


def infer(
    network: OnnxFile,
    encoders: Sequence[OnnxFile],
    log: Trace,
    robot: Robot,
    overrides: Overrides | None = None,
) -> Draft:
    """The draft reproduces the trace. What the trace cannot settle raises InputError."""
    trace = log.path
    if log.ticks < MIN_TICKS:
        problem = f"has {log.ticks} ticks, too few to tell the conventions; log a few hundred"
        raise InputError(problem, file=trace, field="time")
    chain = Encoders(encoders, log)
    tensors = identify_tensors(network, replace(log, observation=log.observation[:, : chain.start]))
    draft = Draft(source=f"Inferred from {trace.name}", origin=trace, network=tensors.network)
    draft.overrides = overrides or Overrides()
    flipped = flipped_joints(draft, robot)
    if log.capture:
        draft.assumptions += log.capture.assumptions
        require_same_axes(log, robot, draft.overrides.root, flipped)
        log = with_damping_as_kd(without_earlier_ticks(log, draft), robot, draft)
    draft.rate = _rate(log)
    draft.command = _command(log.command, robot)
    candidates = Candidates(log, robot, CommandSpec(**draft.command).names)
    chain.add_outputs(candidates, log)
    actions = _map_actions(log, tensors.action, robot, candidates)

    matches = match_columns(log.observation, candidates)
    require_no_noise(log, candidates, matches)
    require_reset(log, matches)
    columns = InputColumns(
        log.observation, select_matches(log, candidates, matches, draft), candidates.columns
    )
    finder = ClockFinder(draft, robot, log.command)
    places = tensors.columns | chain.columns
    layouts = {name: columns.arrange(where, finder) for name, where in places.items()}
    if columns.unexplained:
        raise unexplained(log, candidates, matches, columns.unexplained)

    inputs = {name: Scaling(log, columns, blocks) for name, blocks in layouts.items()}
    pose = default_pose(draft, log, robot, actions, columns, list(inputs.values()))
    write_joints(draft, log, actions, columns, pose)
    with located(trace):
        hold_other_joints(draft, robot)
    clamp_commands(draft, list(inputs.values()))
    written = {
        n: TermWriter(draft, columns, each, pose).observation() for n, each in inputs.items()
    }
    draft.observations = {name: written[name] for name in tensors.columns}
    chain.write(draft, written)
    actions.write(draft, np.array([pose.get(name, 0.0) for name in robot.joint_names]))
    _note_assumptions(draft, log, columns, inputs)
    draft.assumptions = list(dict.fromkeys(draft.assumptions))
    verify(draft, log, robot, tensors.action, columns)
    draft.has_robots_signs = _has_robots_signs(draft, log, robot, flipped)
    return draft


def _has_robots_signs(draft: Draft, trace: Trace, robot: Robot, flipped: list[str]) -> bool:
    """A trace from training has training's. One from a deployment already undoes the flip."""
    negated = set()
    for group in draft.action["groups"]:
        names = group.get("joints") or draft.joint_names
        negated |= set(np.array(names)[spread(group.get("scale"), names, 1.0, "scale") < 0])
    root = draft.overrides.root
    suspects = set(flipped or (joints_above(robot, root) if root else ())) & set(draft.joint_names)
    if suspects and suspects <= negated:
        what = f"the trace negates the actions of {listed(sorted(suspects))}"
        draft.assume(f"{what}, so it has the robot's signs", "--flip")
        return True
    return bool(trace.capture and trace.capture.imu_frame and not flipped)


def _rate(trace: Trace) -> float:
    """Hz. Training states a rate or a period, so whichever has fewer digits is taken."""
    period = trace.period
    uncertainty = max(
        2e-6, min(2 * FLOAT32_EPS * np.abs(trace.time).max() / np.ptp(trace.time), 1e-4)
    )
    rate = shortest_decimal(1 / period, uncertainty / period)
    typed = shortest_decimal(period, uncertainty * period)
    return rate if digits(rate) <= digits(typed) else 1 / typed


def _command(command: Floats, robot: Robot) -> Entry:
    kind = None
    known = 0
    count = command.shape[1]
    if count >= 7 and np.allclose(np.linalg.norm(command[:, 3:7], axis=1), 1.0, atol=0.01):
        kind = "pose"
        known = 7
    elif count >= 3 and robot.floating:
        kind = "twist"
        known = 3
    return pruned(kind=kind, extra=[f"command_{at}" for at in range(known, count)])


def _map_actions(trace: Trace, action: Floats, robot: Robot, candidates: Candidates) -> ActionMap:
    try:
        actions = ActionMap(trace, action, robot)
    except InputError:  # a filter that remembers earlier ticks fails here first
        candidates.add_actions(numbered(action.shape[1]), action, action)
        require_reset(trace, match_columns(trace.observation, candidates))
        raise
    candidates.add_actions(actions.names, action, actions.clipped)
    return actions


def _note_assumptions(
    draft: Draft, trace: Trace, columns: InputColumns, inputs: dict[str, Scaling]
) -> None:
    edit = "edit `observations` in policy.yaml"
    if names := CommandSpec(**draft.command).names:
        pairs = zip(names, trace.command.T, strict=True)
        covered = ", ".join(f"{n} [{c.min() + 0:.3g}, {c.max() + 0:.3g}]" for n, c in pairs)
        further = " further" if draft.command.get("clamp") else ""
        draft.assume(
            f"the command's columns are {' '.join(names)}, with no{further} limits; the trace "
            f"covers {covered}",
            "put training's ranges under `command.ranges` in policy.yaml",
        )
    if constants := [column for column, fit in enumerate(columns.fits) if fit is None]:
        draft.assume(
            f"observation {spans(constants)}: constant, as in the trace",
            "if that is a command or an input, vary it and log it",
        )
    for name, scaling in inputs.items():
        if not scaling.fill_is_known:
            draft.assume(
                f"the history of {name} starts filled with the first tick; that was all zeros, so "
                "the trace allows `fill: zeros` too",
                edit,
            )
    if not any(scaling.clip for scaling in inputs.values()):
        draft.assume(
            "observations have no clip that the trace does not reach; the largest is "
            f"{np.abs(trace.observation).max():.3g}",
            edit,
        )
    kinds = dict.fromkeys(fit.signal.kind for fit in columns.fits if fit)
    if any(term.get("yaw") == "start" for term in draft.terms):
        draft.assume("the observed yaw counts from the heading at which the policy starts", edit)
    for name in (kind.variant for kind in kinds if kind.term == "input"):
        draft.assume(
            f"the driver supplies the input {name}",
            "or give its topic or simulated sensor under `inputs` in policy.yaml",
        )
