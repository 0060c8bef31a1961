"""Mistakes that are found by undoing them: each is a change to the bundle or the trace."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.schema import Section
from simreal_deploy.policy.clock import Clock
from simreal_deploy.policy.contract import Contract, History, ObservationSpec
from simreal_deploy.policy.terms import LastAction
from simreal_deploy.robot import rotations
from simreal_deploy.traces.trace import Trace

Part = TypeVar("Part", bound=Section)
_OTHER = {
    "order": ("oldest_first", "newest_first"),
    "layout": ("per_term", "per_frame"),
    "fill": ("first", "zeros"),
}
_HISTORY_WORDS = {
    "order": "the history runs backwards",
    "layout": "the history is stacked the other way",
    "fill": "the history is filled otherwise at reset",
}


class Edit(NamedTuple):
    findings: list[Finding]
    contract: Contract
    trace: Trace


def _with(part: Part, **changes: Any) -> Part:
    return part.model_copy(update=changes)


def edits(contract: Contract, trace: Trace) -> Iterator[Edit]:
    for name, spec in contract.observations.items():
        for findings, changed in _observation_edits(f"observations.{name}", spec):
            observations = {**contract.observations, name: changed}
            yield Edit(findings, _with(contract, observations=observations), trace)
    for key, encoder in contract.encoders.items():
        for name, spec in encoder.observations.items():
            for findings, changed in _observation_edits(
                f"encoders.{key}.observations.{name}", spec
            ):
                refed = _with(encoder, observations={**encoder.observations, name: changed})
                encoders = {**contract.encoders, key: refed}
                yield Edit(findings, _with(contract, encoders=encoders), trace)
    if residual := contract.residual:
        for name, spec in residual.observations.items():
            for findings, changed in _observation_edits(f"residual.observations.{name}", spec):
                fixed = _with(residual, observations={**residual.observations, name: changed})
                yield Edit(findings, _with(contract, residual=fixed), trace)
    for finding, edited in _action_edits(contract):
        yield Edit([finding], edited, trace)
    if contract.command.ranges:
        clamp = not contract.command.clamp
        text = f"training {'clamps' if clamp else 'does not clamp'} commands; set command.clamp so"
        edited = _with(contract, command=_with(contract.command, clamp=clamp))
        yield Edit([failure("command_clamp", text)], edited, trace)
    if contract.command.kind == "pose":
        yield from _goal_edits(contract, trace)
    for finding, signals in _frame_edits(trace):
        yield Edit([finding], contract, dataclasses.replace(trace, signals=trace.signals | signals))


def _goal_edits(contract: Contract, trace: Trace) -> Iterator[Edit]:
    for shift, whose in ((-1, "training's"), (1, "the bundle's")):
        command = trace.command.copy()
        command[:, 3:7] = np.roll(command[:, 3:7], shift, axis=1)
        text = f"the goal's quaternion is x y z w in {whose} observation alone; fix `select`"
        yield Edit(
            [failure("quaternion_order", text)],
            contract,
            dataclasses.replace(trace, command=command),
        )


def _observation_edits(
    field: str, spec: ObservationSpec
) -> Iterator[tuple[list[Finding], ObservationSpec]]:
    if spec.mean is not None or spec.std is not None:
        text = f"the normaliser is applied twice: the graph holds it; remove {field}.mean and std"
        yield [failure("normaliser_twice", text)], _with(spec, mean=None, std=None)
    if spec.clip:
        text = f"training does not clip the observation there; remove or widen {field}.clip"
        yield [failure("clip", text)], _with(spec, clip=None)
    if spec.history.ages or spec.history.length > 1 or any(t.history or t.lag for t in spec.terms):
        for count in (1, 2, 3):
            for keys in itertools.combinations(_OTHER, count):
                findings, history = _flipped(f"{field}.history", spec.history, keys)
                yield findings, _with(spec, history=history)
    for place, term in enumerate(spec.terms):
        for finding, changed in _term_edits(f"{field}.terms[{place}]", term):
            terms = [changed if each is term else each for each in spec.terms]
            yield [finding], _with(spec, terms=terms)


def _flipped(field: str, history: History, keys: tuple[str, ...]) -> tuple[list[Finding], History]:
    findings = []
    for key in keys:
        other = next(each for each in _OTHER[key] if each != getattr(history, key))
        remedy = f"set {field}.{key} to {other}"
        if key == "order" and history.ages:
            history = _with(history, ages=history.ages[::-1])
            remedy = f"reverse {field}.ages"
        history = _with(history, **{key: other})
        findings.append(failure(f"history_{key}", f"{_HISTORY_WORDS[key]}; {remedy}"))
    return findings, history


def _term_edits(field: str, term: Section) -> Iterator[tuple[Finding, Section]]:
    if isinstance(term, LastAction):
        when = "after" if term.unclipped else "before"
        text = f"training observes the last action {when} its clip; change {field}.unclipped"
        yield failure("last_action", text), _with(term, unclipped=not term.unclipped)
    if isinstance(term, Clock):
        for shift in (1, -1, 2, -2):
            start = term.start + shift
            how = "1 tick" if abs(shift) == 1 else f"{abs(shift)} ticks"
            text = f"the clock is {how} {'behind' if shift > 0 else 'ahead'}"
            yield (
                failure("clock_start", f"{text}; set {field}.start to {start:g}"),
                _with(term, start=start),
            )


def _action_edits(contract: Contract) -> Iterator[tuple[Finding, Contract]]:
    action = contract.action
    for key, kind in (("filter", "action_filter"), ("clip", "action_clip")):
        if getattr(action, key) is not None:
            text = f"training has no such {key} on its actions; remove or fix action.{key}"
            yield failure(kind, text), _with(contract, action=_with(action, **{key: None}))
    for place, group in enumerate(action.groups):
        field = f"action.groups[{place}]"
        changes = []
        if group.rate_limit is not None:
            text = f"training does not limit the targets' rate; remove {field}.rate_limit"
            changes.append((failure("rate_limit", text), _with(group, rate_limit=None)))
        for kind in ("position", "velocity", "relative", "incremental"):
            if kind != group.type and group.type not in ("binary", "ik"):
                text = f"the actions are {kind} targets, not {group.type}; change {field}.type"
                changes.append((failure("action_type", text), _with(group, type=kind)))
        for finding, changed in changes:
            groups = [changed if each is group else each for each in action.groups]
            yield finding, _with(contract, action=_with(action, groups=groups))


def _frame_edits(trace: Trace) -> Iterator[tuple[Finding, dict[str, Floats]]]:
    if (quat := trace.signals.get("base_quat")) is None:
        return
    for shift, text in (
        (1, "the quaternion is x y z w in the trace's base_quat; log it as w x y z"),
        (-1, "the quaternion is x y z w where training read it, though base_quat is w x y z"),
    ):
        yield failure("quaternion_order", text), {"base_quat": np.roll(quat, shift, axis=1)}
    back = np.column_stack(rotations.inverse(quat.T))
    text = "the quaternion is inverted; base_quat turns the IMU's frame into the world's"
    yield failure("quaternion_inverse", text), {"base_quat": back}
    for name in ("base_ang_vel", "base_lin_vel", "base_lin_acc"):
        if name in trace.signals:
            for turn, text in (
                (quat, f"training observes {name} in the world's frame, the bundle in the IMU's"),
                (back, f"the trace has {name} in the world's frame; log it in the IMU's"),
            ):
                turned = np.column_stack(rotations.rotate(turn.T, trace.signals[name].T))
                yield failure("frame", text), {name: turned}
