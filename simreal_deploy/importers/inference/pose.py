"""The joints of a policy.yaml: their order, default pose and gains."""

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.inference.action_map import ActionMap
from simreal_deploy.importers.inference.candidates import JOINT_TERMS, Signal, TermKind
from simreal_deploy.importers.inference.columns import InputColumns
from simreal_deploy.importers.inference.regression import is_constant
from simreal_deploy.importers.inference.rounding import digits, shortest_decimal
from simreal_deploy.importers.inference.scaling import Scaling
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace


def default_pose(
    draft: Draft,
    trace: Trace,
    robot: Robot,
    actions: ActionMap,
    columns: InputColumns,
    inputs: list[Scaling],
) -> dict[str, float]:
    """By joint, from what observations subtract, or else from what actions add."""
    observed: dict[str, float] = {}
    for term in ("last_target", "joint_pos"):
        for scaling in inputs:
            own = {s.column: at for s, at in scaling.origins.items() if s.kind.term == term}
            observed |= own if any(own.values()) else {}
    offsets = {fit.joint: fit.offset for fit in actions.fits if fit.type == "position"}
    pose = {}
    unknown = []
    for joint in trace.logged:
        name = robot.joint_names[joint]
        targets = trace.target_pos[:, joint]
        if is_constant(targets):
            pose[name] = shortest_decimal(targets[0])
            continue
        stated = [each for each in (observed.get(name), offsets.get(joint)) if each is not None]
        if len(stated) == 2 and abs(stated[0] - stated[1]) < 1e-5:
            stated.reverse()  # targets are the more precise
        shown = actions.starts(joint, _agreeing(stated, columns, name))
        # A first tick that contradicts the rest with an odd number is from mid-episode, which
        # the replay then says.
        if fitting := [each for each in shown if each in stated or digits(each) <= 4] or stated:
            pose[name] = fitting[0]
        else:
            first = np.clip(trace.signals["joint_pos"][0, joint], *robot.joint_range[joint])
            pose[name] = shown[0] if shown else round(float(first), 3)
            unknown.append(name)
    if unknown:
        draft.assume(
            f"the default position of {listed(unknown)} is that of the first tick, as no "
            "offset shows it",
            "edit `joints` in policy.yaml",
        )
    return pose


def _agreeing(stated: list[float], columns: InputColumns, name: str) -> list[float]:
    """An observed last target starts at the default position."""
    for column, fit in enumerate(columns.fits):
        if fit and fit.signal == Signal(TermKind("last_target"), name):
            start = fit.line.solve(columns.observation[fit.age, column])
            return [each for each in stated if abs(each - start) < 1e-4] or [start]
    return stated


def write_joints(
    draft: Draft, trace: Trace, actions: ActionMap, columns: InputColumns, pose: dict[str, float]
) -> None:
    if trace.kp is None or trace.kd is None:
        problem = "is missing; save each joint's gains, in the order of joint_names"
        raise InputError(problem, file=trace.path, field="kp" if trace.kp is None else "kd")
    gains = {}
    for name, joint in zip(pose, trace.logged, strict=True):
        gains[name] = {
            "kp": shortest_decimal(trace.kp[joint]),
            "kd": shortest_decimal(trace.kd[joint]),
        }
    names = _policy_order(actions, columns)
    with located(trace.path):
        kp, kd = ([gains[name][key] for name in names] for key in ("kp", "kd"))
        draft.set_joints(names, [pose[name] for name in names], kp, kd)
    held = [name for name in pose if name not in names]
    draft.held_joints = [{"name": name, "default": pose[name], **gains[name]} for name in held]


def _policy_order(actions: ActionMap, columns: InputColumns) -> list[str]:
    """The order that most terms keep, of those with every driven joint."""
    seen: dict[TermKind, list[str]] = {TermKind("action"): actions.names}
    for kind, name in (fit.signal for fit in columns.fits if fit):
        if kind.term in JOINT_TERMS:
            seen.setdefault(kind, []).append(name)
    orders = [list(dict.fromkeys(names)) for names in seen.values()]

    def support(order: list[str]) -> tuple[int, int]:
        return sum([name for name in order if name in own] == own for own in orders), len(order)

    return max((order for order in orders if set(order) >= set(actions.names)), key=support)
