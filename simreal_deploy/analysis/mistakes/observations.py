"""Names the mistakes in an observation, term by term."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.mistakes.findings import (
    default_pose_finding,
    nonaffine_findings,
    order_finding,
    scale_findings,
    subject_of,
)
from simreal_deploy.analysis.mistakes.relation import Relation, relate
from simreal_deploy.analysis.mistakes.replay import ABSOLUTE, differences, wrong_columns
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.policy.clock import Clock
from simreal_deploy.policy.columns import spread
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.terms import JointSignal
from simreal_deploy.traces.trace import Trace


class _Label(NamedTuple):
    term: int
    """Its place in the list, or -1 for a signal of the trace that stands beside the terms."""
    title: str
    name: str
    age: int = 0


class ObservationMistakes:
    """`actual` (the bundle's) and `expected` (the trace's) are one network input, (ticks, size)."""

    def __init__(
        self,
        policy: Policy,
        observation: Observation,
        trace: Trace,
        actual: Floats,
        expected: Floats,
    ) -> None:
        self._policy = policy
        self._observation = observation
        self._trace = trace
        self._terms = terms = observation.spec.terms
        self._wrong = wrong_columns(actual, expected)
        mean, std = observation.normal or (0.0, 1.0)
        self._expected = expected * std + mean
        self._labels = [
            _Label(c.term, terms[c.term].term, c.name, c.age) for c in observation.columns
        ]
        for title, values in trace.signals.items():
            names = (
                policy.robot.joint_names
                if title.startswith("joint")
                else "wxyz"[-values.shape[1] :]
            )
            self._labels += [_Label(-1, title, name) for name in names]
        self._actual = np.hstack([actual * std + mean, *trace.signals.values()])

    def findings(self, *, targets_differ: bool) -> Iterator[Finding]:
        related = {place: self._relate(place) for place in range(len(self._terms))}
        lines = [r for each in related.values() for r in each.values() if r.kind == "affine"]
        scales = {f"{relation.scale:.3g}" for relation in lines}
        if all(related.values()) and len(scales) > max(len(related), len(lines) / 2):
            text = "each column has its own scale and offset: a normaliser is missing or wrong"
            yield failure("normaliser_missing", f"{text}; give training's `mean` and `std`")
            return
        if misplaced := self._term_order(related):
            yield misplaced
            return
        for place, relations in related.items():
            term = self._terms[place]
            columns = [at for at in self._wrong if self._labels[at].term == place]
            if not columns or (targets_differ and term.term.startswith("last_target")):
                continue
            if not relations:
                yield failure(
                    "history", f"the older ticks of {term.term} differ; check its history"
                )
            elif isinstance(term, Clock) and (found := self._clock(term, sorted(relations))):
                yield found
            else:
                yield from self._term(place, relations)

    def _relate(self, place: int) -> dict[int, Relation]:
        """For the term's wrong columns, at its newest tick."""
        labels = self._labels
        age = min(label.age for label in labels if label.term == place)
        own = [at for at, label in enumerate(labels) if (label.term, label.age) == (place, age)]
        others = own + [at for at, label in enumerate(labels) if label.term != place]
        wrong = [at for at in own if at in self._wrong]
        return {at: relate(at, self._actual, self._expected[:, at], others) for at in wrong}

    def _term_order(self, related: dict[int, dict[int, Relation]]) -> Finding | None:
        labels = self._labels
        moved = {
            at: labels[relation.source]
            for relations in related.values()
            for at, relation in relations.items()
            if relation.kind == "affine"
            and labels[relation.source].term not in (-1, labels[at].term)
        }
        if len({label.term for label in moved.values()}) < 2:
            return None
        everywhere = list(range(self._expected.shape[1]))
        order = []
        for at in everywhere:
            relation = (
                relate(at, self._actual, self._expected[:, at], everywhere)
                if at in self._wrong
                else None
            )
            if relation is None or (relation.kind == "affine" and np.ptp(self._expected[:, at])):
                order.append(labels[relation.source if relation else at].term)
        titles = ", ".join(self._terms[place].term for place in dict.fromkeys(order))
        return failure("term_order", f"the terms are in another order; training's is {titles}")

    def _term(self, place: int, relations: dict[int, Relation]) -> Iterator[Finding]:
        term = self._terms[place]
        labels = self._labels
        names = self._observation.term_columns[place]
        what = term.term
        total = len(names)
        scales = spread(term.scale, names, 1.0, "scale")
        yield from nonaffine_findings(
            what, {labels[at].name: r for at, r in relations.items()}, total
        )
        moves = {}
        own = {}
        other_signals: dict[str, list[str]] = {}
        lags: dict[int, list[str]] = {}
        for at, relation in relations.items():
            name = labels[at].name
            source = labels[relation.source]
            if relation.kind != "affine":
                continue
            if source.term != place:
                other_signals.setdefault(source.title, []).append(name)
            elif relation.source != at:
                moves[name] = source.name
            elif relation.lag:
                lags.setdefault(relation.lag, []).append(name)
            else:
                own[name] = relation
        if moves:
            order = order_finding(moves, names, joints=set(names) <= self._joints().keys())
            yield (
                order
                if order.kind == "joint_order"
                else order._replace(text=f"{what}: {order.text}")
            )
        for title, found in other_signals.items():
            subject = subject_of(what, found, total)
            yield failure("signal", f"training observes {title} where the bundle has {subject}")
        for lag, found in lags.items():
            ticks = "1 tick" if abs(lag) == 1 else f"{abs(lag)} ticks"
            how = f"{ticks} {'older' if lag > 0 else 'newer'}"
            subject = subject_of(what, found, total)
            yield failure(
                "lag", f"training observes {subject} {how}; set its lag to {term.lag + lag}"
            )
        yield from scale_findings("scale", what, own, int(np.count_nonzero(scales)))
        yield from self._offsets(place, own)

    def _joints(self) -> dict[str, float]:
        return {joint.name: joint.default for joint in self._policy.contract.all_joints}

    def _offsets(self, place: int, own: dict[str, Relation]) -> Iterator[Finding]:
        term = self._terms[place]
        names = self._observation.term_columns[place]
        pose = self._joints()
        scales = dict(zip(names, spread(term.scale, names, 1.0, "scale").tolist(), strict=True))
        shifts = {
            name: relation.offset / (relation.scale * scales[name] or 1.0)
            for name, relation in own.items()
            if abs(relation.offset) > ABSOLUTE
        }
        if not shifts:
            return
        relative = term.term.endswith("_rel")
        if isinstance(term, JointSignal) and shifts.keys() <= pose.keys():
            undone = {name: value if relative else -value for name, value in pose.items()}
            if all(
                abs(shifts.get(name, 0.0) - undone.get(name, 0)) < 2 * ABSOLUTE for name in names
            ):
                other = term.term.removesuffix("_rel") if relative else f"{term.term}_rel"
                does = "does not subtract" if relative else "subtracts"
                yield failure(
                    "relative", f"training {does} the default pose; use {other} for {term.term}"
                )
                return
            if relative:
                yield default_pose_finding(
                    pose, {n: pose[n] - shift for n, shift in shifts.items()}
                )
                return
        values = listed(f"{name} {shift:+.3g}" for name, shift in shifts.items())
        yield failure("offset", f"the offset of {term.term} lacks {values}")

    def _clock(self, clock: Clock, columns: list[int]) -> Finding | None:
        actual = self._actual[:, columns]
        expected = self._expected[:, columns]
        size = np.linalg.norm(self._trace.command, axis=1)
        off = differences(actual, expected).any(axis=1)
        still = np.r_[False, (np.diff(expected, axis=0) == 0).all(axis=1)]
        lacks_rule = still.any() and clock.standstill is None
        if lacks_rule or size[off].max(initial=0) < size.max() / 2:
            stands = f"holds it while the command is {size[still].max(initial=0):.3g} or less"
            rule = stands if still.any() else "keeps it running at every command"
            return failure(
                "clock_standstill", f"the clock's standstill rule differs: training {rule}"
            )
        period = self._period(
            expected[:, 0], still, sawtooth=self._labels[columns[0]].name.startswith("phase")
        )
        if period and abs(period / clock.period - 1) > 1e-3:
            text = f"the clock's period is {clock.period:g} s, but {period:.4g} s in training"
            return failure("clock_period", text)
        return None

    def _period(self, wave: Floats, still: Flags, *, sawtooth: bool) -> float | None:
        usable = ~(still[1:-1] | still[2:]) & (np.abs(wave[1:-1]) > 0.1 * np.abs(wave).max())
        if not usable.any():
            return None
        if sawtooth:
            step = float(np.median(np.diff(wave)[1:][usable]))
        else:  # a sinusoid satisfies x[t - 1] + x[t + 1] = 2 cos(step) x[t]
            ratio = np.median((wave[:-2] + wave[2:])[usable] / (2 * wave[1:-1][usable]))
            step = math.acos(min(max(float(ratio), -1.0), 1.0)) / math.tau
        return self._trace.period / step if step > 0 else None
