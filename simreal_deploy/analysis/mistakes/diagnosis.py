"""Replays a trace through a bundle, and names what differs."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.mistakes.edits import edits
from simreal_deploy.analysis.mistakes.images import image_sizes, undo_image_mistake
from simreal_deploy.analysis.mistakes.observations import ObservationMistakes
from simreal_deploy.analysis.mistakes.replay import (
    StageOutputs,
    differences,
    logged_targets,
    replay,
    wrong_columns,
)
from simreal_deploy.analysis.mistakes.targets import gain_mistakes, target_mistakes
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.policy.policy import Policy
from simreal_deploy.traces.trace import Trace


def diagnose(policy: Policy, trace: Trace) -> list[Finding]:
    if lacking := trace.lacking(policy.needs, [*policy.inputs, *policy.images]):
        problem = "is read by the policy, but missing; log it too"
        raise InputError(problem, file=trace.path, field=listed(lacking))
    if findings := [*_sizes(policy, trace), *image_sizes(policy, trace)]:
        return findings
    if abs(policy.period / trace.period - 1) > 2e-3:
        rates = f"{policy.contract.rate:g} Hz, but the trace's {1 / trace.period:.4g} Hz"
        findings.append(failure("rate", f"the rate is {rates}"))
        policy = policy.variant(policy.contract.model_copy(update={"rate": 1 / trace.period}))
    trace = _normalised(policy, trace)
    policy, trace = undo_image_mistake(policy, trace, findings)
    policy, trace, replayed = _undo(policy, trace, findings)
    targets = list(target_mistakes(policy, trace, replayed.targets))
    start = 0
    for observation in policy.observations.values():
        part = slice(start, start + observation.size)
        start += observation.size
        columns = replayed.observation[:, part], trace.observation[:, part]
        mistakes = ObservationMistakes(policy, observation, trace, *columns)
        findings += mistakes.findings(targets_differ=bool(targets))
    findings += targets
    if any(finding.kind == "joint_order" for finding in findings):  # which has these effects too
        findings = [each for each in findings if each.kind not in ("constant", "misplaced")]
    else:
        findings += gain_mistakes(policy, trace)
    if not (
        policy.contract.image_inputs and any(each.kind.startswith("image") for each in findings)
    ):
        findings += _network(policy, trace, replayed.action)
    if not findings and _wrong(replayed, trace):
        findings.append(failure("unexplained", "observations or targets differ slightly"))
    error = np.abs(_actual(replayed) - _expected(replayed, trace)).max()
    agreed = Finding("ok", "trace", f"{trace.ticks} ticks agree, to within {error:.1g}")
    return list(dict.fromkeys(findings)) or [agreed]


def _sizes(policy: Policy, trace: Trace) -> Iterator[Finding]:
    sizes = [
        ("observation", policy.observation.size, trace.observation),
        ("action", policy.action.size, trace.action),
        ("command", len(policy.contract.command.names), trace.command),
        *((name, size, trace.inputs[name]) for name, size in policy.inputs.items()),
    ]
    for name, size, logged in sizes:
        if size != logged.shape[1]:
            text = f"{name} has {size} values, but {logged.shape[1]} in the trace"
            yield failure("size", f"{text}; is the trace of this policy?")


def _normalised(policy: Policy, trace: Trace) -> Trace:
    """The trace as the network saw it, should it have been logged ahead of the normaliser."""
    observations = policy.observations.values()
    if not any(each.normal for each in observations):
        return trace
    if not any(_network(policy, trace, replay(policy, trace).action)):
        return trace
    parts = np.split(
        trace.observation, np.cumsum([each.size for each in observations])[:-1], axis=1
    )
    for each, part in zip(observations, list(parts), strict=True):
        mean, std = each.normal or (0.0, 1.0)
        parts.append(np.clip((part - mean) / std, *(each.spec.clip or UNBOUNDED)))
    other = dataclasses.replace(trace, observation=np.hstack(parts[len(observations) :]))
    return trace if any(_network(policy, other, replay(policy, other).action)) else other


def _actual(replayed: StageOutputs) -> Floats:
    return np.hstack([replayed.observation, replayed.targets])


def _expected(replayed: StageOutputs, trace: Trace) -> Floats:
    return np.hstack([trace.observation, logged_targets(trace, replayed.targets)])


def _wrong(replayed: StageOutputs, trace: Trace) -> set[int]:
    return wrong_columns(_actual(replayed), _expected(replayed, trace))


def _undo(
    policy: Policy, trace: Trace, findings: list[Finding]
) -> tuple[Policy, Trace, StageOutputs]:
    """Greedily applies the edit that fixes the most columns, until none helps.

    An edit must break no column, and must fix more than half of those that it changes.
    """
    replayed = replay(policy, trace)
    while wrong := _wrong(replayed, trace):
        best = None
        most = 0
        for edit in edits(policy.contract, trace):
            try:
                variant = policy.variant(edit.contract)
            except InputError:
                continue
            again = replay(variant, edit.trace)
            left = _wrong(again, edit.trace)
            changed = wrong_columns(_actual(again), _actual(replayed))
            fixed = len(wrong - left)
            if left <= wrong and fixed > max(most, len(changed) / 2):
                best = (variant, edit, again)
                most = fixed
        if best is None:
            break
        policy, edit, replayed = best
        trace = edit.trace
        findings += edit.findings
    return policy, trace, replayed


def _network(policy: Policy, trace: Trace, actions: Floats) -> Iterator[Finding]:
    contract = policy.contract
    bounds = spread(contract.action.clip, contract.action_names, UNBOUNDED, "clip").T
    off = differences(np.clip(actions, *bounds), np.clip(trace.action, *bounds))
    if not off.any():
        return
    if contract.network.state and not off[0].any():
        text = "the actions agree at tick 0 only; check the pairs in network.state"
        yield failure("recurrent_state", text)
        return
    yield failure(
        "network",
        f"from the trace's own observations, the network gives actions that are up to "
        f"{np.abs(actions - trace.action).max():.2g} off: it is another checkpoint, was exported "
        "without its normaliser, or the trace has sampled actions or does not begin at a reset",
    )
