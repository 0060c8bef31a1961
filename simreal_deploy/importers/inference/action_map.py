"""Joins the joints' laws into the `action` of a policy.yaml."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.inference.action_law import ActionClips, Law, find_law
from simreal_deploy.importers.inference.refusals import spans
from simreal_deploy.importers.inference.regression import is_still
from simreal_deploy.importers.inference.rounding import digits, table, tidy, tidy_together
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace

EDIT = "edit `action` in policy.yaml"


class ActionMap:
    """`laws` and `limits` have an entry for each of the network's outputs."""

    def __init__(self, trace: Trace, actions: Floats, robot: Robot) -> None:
        self._trace = trace
        self._robot = robot
        self._notes: list[str] = []
        self.laws = self._find_laws(actions)
        self.names = [robot.joint_names[law.joint] for law in self.laws]
        self.limits = self._cheapest_limits()
        self._share_limits()
        self._round_laws()

    @property
    def clipped(self) -> Floats:
        """The actions after `action.clip`."""
        pairs = zip(self.laws, self.limits, strict=True)
        return np.column_stack([np.clip(law.action, *limits[:2]) for law, limits in pairs])

    def _error(self, field: str, problem: str) -> InputError:
        return InputError(problem, file=self._trace.path, field=field)

    def _find_laws(self, actions: Floats) -> list[Law]:
        trace = self._trace
        found: dict[int, Law] = {}
        _refuse_twins(trace, actions)
        sources = [("target_pos", trace.target_pos), ("target_vel", trace.target_vel)]
        for (key, targets), joint in itertools.product(sources, trace.logged):
            if targets is None or (is_still(targets[:, joint]) and key == "target_pos"):
                continue
            if not targets[:, joint].any():
                continue
            name = self._robot.joint_names[joint]
            position = trace.signals["joint_pos"][:, joint] if key == "target_pos" else None
            law = find_law(joint, targets[:, joint], position, actions)
            if law is None:
                raise self._error(
                    key,
                    f"{name} follows no action by a scale, offset, clip, filter and rate limit; "
                    "log the target that this tick's action sets, before any delay, in the order "
                    "of joint_names, in a run where it is not nearly always at a limit",
                )
            if (other := found.setdefault(law.output, law)) is not law:
                names = f"{self._robot.joint_names[other.joint]} and {name}"
                problem = f"{names} both follow action {law.output}, which a bundle cannot express"
                raise self._error(key, f"{problem}; export a network with an output for each")
        if idle := [output for output in range(actions.shape[1]) if output not in found]:
            raise self._error(
                "action",
                f"no target follows {spans(idle)}; log every joint that the policy drives, with "
                "target_vel for wheels. For torque actions, write the policy.yaml yourself",
            )
        laws = [found[output] for output in sorted(found)]
        if len({law.previous for law in laws}) > 1 or np.ptp([law.weight for law in laws]) > 1e-3:
            problem = "is filtered differently from joint to joint, and a bundle has one filter"
            raise self._error("target_pos", f"{problem}; put the filter in the network")
        return laws

    def _cheapest_limits(self) -> list[ActionClips]:
        """A saturated tick often has several explanations; round and shared numbers decide."""
        options = [law.explanations() for law in self.laws]
        seen = [{(at // 2, abs(v)) for each in own for at, v in enumerate(each)} for own in options]

        def cost(law: Law, limits: ActionClips) -> float:
            total = 0.0
            ends = self._robot.joint_range[law.joint]
            for at, value in enumerate(limits):
                if np.isfinite(value):
                    shared = sum((at // 2, abs(value)) in own for own in seen) > 1
                    at_end = at // 2 == 1 and abs(value - ends[at % 2]) <= law.tolerance
                    length = 0.0 if at_end else digits(value) * (0.3 if shared else 1.0)
                    total += 1.0 + length + 0.01 * (at // 2)
            total += 0.5 * len({at // 2 for at in np.flatnonzero(np.isfinite(limits))})
            from_rest = law.type != "incremental"
            return total + 5.0 * (from_rest and law.errors(limits, law.offset)[0] > law.tolerance)

        pairs = zip(self.laws, options, strict=True)
        return [min(own, key=lambda limits: cost(law, limits)) for law, own in pairs]

    def _share_limits(self) -> None:
        """A limit that some joints reach is given to all, unless the trace speaks against it."""
        everyone = list(range(len(self.laws)))
        for pair in self._ranges(everyone, 0):
            if self._adopt(everyone, 0, [pair] * len(everyone), f"the clip {list(pair)}"):
                break
        for kind in dict.fromkeys(law.type for law in self.laws):
            members = [at for at in everyone if self.laws[at].type == kind]
            if any(np.isfinite(self.limits[at][2:4]).any() for at in members):
                ends = [tuple(self._robot.joint_range[self.laws[at].joint]) for at in members]
                if not self._adopt(members, 2, ends, "the clip of targets to the joint's range"):
                    for pair in self._ranges(members, 2):
                        what = f"the clip of targets to {list(pair)}"
                        if self._adopt(members, 2, [pair] * len(members), what):
                            break
            if np.isfinite(step := min(self.limits[at].step for at in members)):
                self._adopt(members, 4, [(step,)] * len(members), "the rate limit")

    def _ranges(self, members: list[int], at: int) -> list[tuple[float, float]]:
        """Ranges that all might share. One that is reached on one side is first tried on both."""
        low = max(self.limits[member][at] for member in members)
        high = min(self.limits[member][at + 1] for member in members)
        if np.isinf(low) and np.isinf(high):
            return []
        reach = min(-low, high)
        return ([(-reach, reach)] if reach > 0 else []) + ([(low, high)] if low < high else [])

    def _adopt(
        self, members: list[int], at: int, values: Sequence[tuple[float, ...]], what: str
    ) -> bool:
        changed = {}
        unseen = []
        for member, own in zip(members, values, strict=True):
            old = self.limits[member]
            law = self.laws[member]
            new = changed[member] = ActionClips(*old[:at], *map(tidy, own), *old[at + len(own) :])
            first = law.errors(new, law.offset)[0] - law.errors(old, law.offset)[0]
            if not law.holds(new) or (at < 4 and first > law.tolerance):
                return False
            if (np.isfinite(new) != np.isfinite(old)).any():
                unseen.append(self.names[member])
        self.limits = [changed.get(member, old) for member, old in enumerate(self.limits)]
        if unseen:
            self._notes.append(
                f"{what}, which some actions reach, also holds where the trace does not show it: "
                f"for {listed(unseen, 3)}"
            )
        return True

    def _round_laws(self) -> None:
        weight = tidy(float(np.median([law.weight for law in self.laws])), 2e-6)
        lines = [law.line(limits) for law, limits in zip(self.laws, self.limits, strict=True)]
        slopes = [line.slope if line else law.scale for line, law in zip(lines, self.laws)]  # noqa: B905
        scales = tidy_together(slopes, [line.slope_tolerance if line else 0.0 for line in lines])
        for at, (law, line, scale) in enumerate(zip(self.laws, lines, scales, strict=True)):
            offset = law.offset
            if line:
                doubt = max(line.noise, law.tolerance / 32)
                offset = tidy(line.y_mean - scale * line.x_mean, doubt)
            self.laws[at] = replace(law, weight=weight, scale=scale, offset=offset)

    def starts(self, joint: int, candidates: list[float]) -> list[float]:
        """Those default positions, of the candidates and others, that give the first target."""
        for law, limits in zip(self.laws, self.limits, strict=True):
            if law.joint == joint and law.type != "velocity":
                first = law.target[0]
                step = limits.step
                own = (
                    [first - (law.wanted(limits)[0] - law.base[0])]
                    if law.type == "incremental"
                    else []
                )
                own += [first - step, first + step] if np.isfinite(step) else []
                every = candidates + [tidy(value, law.tolerance / 4) for value in own]
                return [each for each in every if law.errors(limits, each)[0] <= 2 * law.tolerance]
        return candidates

    def write(self, draft: Draft, default: Floats) -> None:
        groups = []
        for kind, run in itertools.groupby(self.laws, lambda law: law.type):
            groups.append(self._group(kind, list(run), draft, default))
        first = self.laws[0]
        smoothing = {"weight": first.weight, "previous": first.previous} if first.previous else None
        clip = table([limits[:2] for limits in self.limits], UNBOUNDED, self.names)
        draft.action = pruned(clip=clip, filter=smoothing, groups=groups)
        for note in self._notes:
            draft.assume(note, EDIT)
        actions = np.array([law.action for law in self.laws])
        if np.isinf(self.limits).all():
            reach = f"[{actions.min():.3g}, {actions.max():.3g}]"
            draft.assume(f"actions are not clipped: any clip lies outside {reach}", EDIT)
        if np.isinf([limits.step for limits in self.limits]).all():
            speed = max(np.abs(np.diff(law.target)).max() for law in self.laws) * draft.rate
            draft.assume(
                "targets have no rate limit, and no clip that the trace does not reach; the "
                f"fastest moved by {speed:.3g} a second",
                EDIT,
            )

    def _group(self, kind: str, laws: list[Law], draft: Draft, default: Floats) -> Entry:
        names = [self.names[law.output] for law in laws]
        limits = [self.limits[law.output] for law in laws]
        usual = [default[law.joint] * (kind == "position") for law in laws]
        offsets = [law.offset for law in laws]
        plain = np.allclose(offsets, usual, rtol=0, atol=laws[0].tolerance / 4)
        doubt = [law.tolerance / 8 * draft.rate for law in laws]
        rates = tidy_together([each.step * draft.rate for each in limits], doubt)
        if np.isinf(rates).any():  # a policy.yaml has no infinite rates
            limited = {n: rate for n, rate in zip(names, rates, strict=True) if np.isfinite(rate)}
        else:
            limited = table(rates, None, names)
        return pruned(
            type=kind,
            joints=None if names == draft.joint_names else names,
            scale=table([law.scale for law in laws], 1.0, names),
            offset=None if plain else table(offsets, None, names),
            clip=table([each[2:4] for each in limits], UNBOUNDED, names),
            rate_limit=limited,
        )


def _refuse_twins(trace: Trace, actions: Floats) -> None:
    if (still := np.flatnonzero(is_still(actions))).size:
        twins = still
        why = "never changed"
    else:
        alike = np.abs(np.atleast_2d(np.corrcoef(actions.T))) > 1 - 1e-10
        twins = np.flatnonzero(alike.sum(axis=1) > 1)
        why = "moved as one"
    if twins.size:
        problem = (
            f"is ambiguous: {spans(twins.tolist())} {why}, so joint and scale are unknown; "
            "log a run with more varied motion"
        )
        raise InputError(problem, file=trace.path, field="action")
