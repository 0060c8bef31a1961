"""Names the mistakes in what the motors are sent."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.mistakes.findings import (
    default_pose_finding,
    nonaffine_findings,
    order_finding,
    scale_findings,
)
from simreal_deploy.analysis.mistakes.relation import affine_fit, relate
from simreal_deploy.analysis.mistakes.replay import (
    ABSOLUTE,
    RELATIVE,
    logged_targets,
    wrong_columns,
)
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.policy.policy import Policy
from simreal_deploy.traces.trace import Trace


def _own_names(policy: Policy) -> list[str]:
    """The policy's name for each of the robot's joints."""
    return sorted((joint.name for joint in policy.contract.all_joints), key=policy.robot.index)


def target_mistakes(policy: Policy, trace: Trace, actual: Floats) -> Iterator[Finding]:
    names = _own_names(policy)
    expected = logged_targets(trace, actual)
    count = len(names)
    actions = policy.contract.action_names
    wrong = sorted(wrong_columns(actual, expected))
    relations = {at: relate(at, actual, expected[:, at], list(range(2 * count))) for at in wrong}
    by_name = {names[at % count]: relation for at, relation in relations.items()}
    for finding in nonaffine_findings("the target", by_name, len(actions)):
        shared = finding.kind in ("clip", "filter")
        yield finding._replace(kind=f"action_{finding.kind}") if shared else finding
    lines = {at: relation for at, relation in relations.items() if relation.kind == "affine"}
    moves = {
        names[r.source % count]: names[at % count] for at, r in lines.items() if r.source != at
    }
    if moves:
        yield order_finding(moves, actions, joints=True)
    if lag := max((relation.lag for relation in lines.values()), default=0):
        yield failure("action_delay", f"the trace's targets come {lag} tick(s) after their actions")
    own = {at: relation for at, relation in lines.items() if relation.source == at}
    yield from scale_findings(
        "action_scale", "the action", {names[at % count]: r for at, r in own.items()}, len(actions)
    )
    centres: dict[str, tuple[float, float]] = {}
    for at, relation in own.items():
        name = names[at % count]
        fit = (
            affine_fit(trace.action[:, actions.index(name)], actual[:, at])
            if name in actions
            else None
        )
        centre = fit[1] if fit else policy.stand_command.data.ravel()[at]
        if abs((other := relation.scale * centre + relation.offset) - centre) > ABSOLUTE:
            centres[name] = centre, other
    pose = {joint.name: joint.default for joint in policy.contract.all_joints}
    if centres and all(abs(pose[name] - pair[0]) < 1e-4 for name, pair in centres.items()):
        yield default_pose_finding(pose, {name: pair[1] for name, pair in centres.items()})
    elif centres:
        values = listed(f"{name} {new:.3g} (not {old:.3g})" for name, (old, new) in centres.items())
        yield failure("action_offset", f"the action's offset differs; training's has {values}")


def gain_mistakes(policy: Policy, trace: Trace) -> Iterator[Finding]:
    names = _own_names(policy)
    joints = {joint.name: joint for joint in policy.contract.all_joints}
    for key, logged in (("kp", trace.kp), ("kd", trace.kd)):
        if logged is None:
            continue
        actual = np.array([getattr(joints[name], key) for name in names])
        wrong = np.flatnonzero(np.abs(actual - logged) > 1e-3 + RELATIVE * logged)
        if wrong.size:
            values = listed(f"{names[j]} {logged[j]:.4g} (not {actual[j]:.4g})" for j in wrong)
            shuffled = np.allclose(np.sort(actual[wrong]), np.sort(logged[wrong]), rtol=RELATIVE)
            how = "is in another joint order" if shuffled else "differs"
            yield failure("gains", f"{key} {how}; training's has {values}")
