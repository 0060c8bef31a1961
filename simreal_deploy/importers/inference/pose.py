"""The joints of a policy.yaml: their order, default pose and gains."""

import numpy as np

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.inference.action_map import ActionMap
from simreal_deploy.importers.inference.bank import Kind, Signal
from simreal_deploy.importers.inference.columns import Columns
from simreal_deploy.importers.inference.refusals import listed
from simreal_deploy.importers.inference.regression import is_still
from simreal_deploy.importers.inference.rounding import tidy
from simreal_deploy.importers.inference.scaling import Scaling
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace


def default_pose(
    draft: Draft,
    trace: Trace,
    robot: Robot,
    actions: ActionMap,
    columns: Columns,
    inputs: list[Scaling],
) -> dict[str, float]:
    """By joint, from what observations subtract, or else from what actions add."""
    observed: dict[str, float] = {}
    for term in ("last_target", "joint_pos"):
        for scaling in inputs:
            own = {s.column: at for s, at in scaling.origins.items() if s.kind.term == term}
            observed |= own if any(own.values()) else {}
    offsets = {law.joint: law.offset for law in actions.laws if law.type == "position"}
    pose, unknown = {}, []
    for joint in trace.logged:
        name, targets = robot.joint_names[joint], trace.target_pos[:, joint]
        if is_still(targets):
            pose[name] = tidy(targets[0])
            continue
        stated = [each for each in (observed.get(name), offsets.get(joint)) if each is not None]
        if len(stated) == 2 and abs(stated[0] - stated[1]) < 1e-5:
            stated.reverse()  # targets are the more precise
        for column, fit in enumerate(columns.fits):
            if fit and fit.signal == Signal(Kind("last_target"), name):
                start = fit.line.solve(columns.observation[fit.age, column])
                stated = [each for each in stated if abs(each - start) < 1e-4] or [start, *stated]
        if fitting := actions.starts(joint, stated) or stated:
            pose[name] = fitting[0]
        else:
            first = trace.signals["joint_pos"][0, joint]
            pose[name] = round(float(np.clip(first, *robot.joint_range[joint])), 3)
            unknown.append(name)
    if unknown:
        draft.assume(
            f"the default position of {listed(unknown)} is that of the first tick, as neither "
            "observations nor targets show it",
            "edit `joints` in policy.yaml",
        )
    return pose


def write_joints(
    draft: Draft, trace: Trace, actions: ActionMap, columns: Columns, pose: dict[str, float]
) -> None:
    """In the order of the actions, unless the policy observes further joints."""
    if trace.kp is None or trace.kd is None:
        problem = "is missing; save each joint's gains, in the order of joint_names"
        raise InputError(problem, file=trace.path, field="kp" if trace.kp is None else "kd")
    gains = {}
    for name, joint in zip(pose, trace.logged, strict=True):
        gains[name] = {"kp": tidy(trace.kp[joint]), "kd": tidy(trace.kd[joint])}
    seen = [f.signal.column for f in columns.fits if f and f.signal.kind.term == "joint_pos"]
    names = list(dict.fromkeys(seen if set(seen) > set(actions.names) else actions.names))
    with located(trace.path):
        kp, kd = ([gains[name][key] for name in names] for key in ("kp", "kd"))
        draft.set_joints(names, [pose[name] for name in names], kp, kd)
    held = [name for name in pose if name not in names]
    draft.held_joints = [{"name": name, "default": pose[name], **gains[name]} for name in held]
