"""Combines the joints' fits into the `action` of a policy.yaml."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.inference.action_fit import ActionClips, ActionFit, fit_action
from simreal_deploy.importers.inference.refusals import spans
from simreal_deploy.importers.inference.regression import is_constant
from simreal_deploy.importers.inference.rounding import (
    digits,
    shortest_decimal,
    shortest_decimals,
    table,
)
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace

EDIT = "edit `action` in policy.yaml"


class ActionMap:
    """`fits` and `limits` have an entry for each of the network's outputs."""

    def __init__(self, trace: Trace, actions: Floats, robot: Robot) -> None:
        self._trace = trace
        self._robot = robot
        self._notes: list[str] = []
        self.fits = self._fit_joints(actions)
        self.names = [robot.joint_names[fit.joint] for fit in self.fits]
        self.limits = self._simplest_limits()
        self._share_limits()
        self._round_fits()

    @property
    def clipped(self) -> Floats:
        """The actions after `action.clip`."""
        pairs = zip(self.fits, self.limits, strict=True)
        return np.column_stack([np.clip(fit.action, *limits[:2]) for fit, limits in pairs])

    def _error(self, field: str, problem: str) -> InputError:
        return InputError(problem, file=self._trace.path, field=field)

    def _fit_joints(self, actions: Floats) -> list[ActionFit]:
        trace = self._trace
        found: dict[int, ActionFit] = {}
        _refuse_collinear(trace, actions)
        sources = [("target_pos", trace.target_pos), ("target_vel", trace.target_vel)]
        for (key, targets), joint in itertools.product(sources, trace.logged):
            if targets is None or (is_constant(targets[:, joint]) and key == "target_pos"):
                continue
            if not targets[:, joint].any():
                continue
            name = self._robot.joint_names[joint]
            position = trace.signals["joint_pos"][:, joint] if key == "target_pos" else None
            fit = fit_action(joint, targets[:, joint], position, actions)
            if fit is None:
                raise self._error(
                    key,
                    f"{name} follows no action by a scale, offset, clip, filter and rate limit; "
                    "log the target that this tick's action sets, before any delay, in the order "
                    "of joint_names, in a run where it is not nearly always at a limit",
                )
            if (other := found.setdefault(fit.output, fit)) is not fit:
                names = f"{self._robot.joint_names[other.joint]} and {name}"
                problem = f"{names} both follow action {fit.output}, which a bundle cannot express"
                raise self._error(key, f"{problem}; export a network with an output for each")
        if idle := [output for output in range(actions.shape[1]) if output not in found]:
            raise self._error(
                "action",
                f"no target follows {spans(idle)}; log every joint that the policy drives, with "
                "target_vel for wheels. For torque actions, write the policy.yaml yourself",
            )
        fits = [found[output] for output in sorted(found)]
        if len({fit.previous for fit in fits}) > 1 or np.ptp([fit.weight for fit in fits]) > 1e-3:
            problem = "is filtered differently from joint to joint, and a bundle has one filter"
            raise self._error("target_pos", f"{problem}; put the filter in the network")
        return fits

    def _simplest_limits(self) -> list[ActionClips]:
        """Several limits often explain a saturated tick. Prefer few, round and shared numbers."""
        options = [fit.consistent_limits() for fit in self.fits]
        seen = [{(at // 2, abs(v)) for each in own for at, v in enumerate(each)} for own in options]

        def cost(fit: ActionFit, limits: ActionClips) -> float:
            total = 0.0
            ends = self._robot.joint_range[fit.joint]
            for at, value in enumerate(limits):
                if np.isfinite(value):
                    shared = sum((at // 2, abs(value)) in own for own in seen) > 1
                    at_end = at // 2 == 1 and abs(value - ends[at % 2]) <= fit.tolerance
                    length = 0.0 if at_end else digits(value) * (0.3 if shared else 1.0)
                    total += 1.0 + length + 0.01 * (at // 2)
            total += 0.5 * len({at // 2 for at in np.flatnonzero(np.isfinite(limits))})
            from_rest = fit.type != "incremental"
            if from_rest and fit.errors(limits, fit.offset)[0] > fit.tolerance:
                total += 5.0
            return total

        pairs = zip(self.fits, options, strict=True)
        return [min(own, key=lambda limits: cost(fit, limits)) for fit, own in pairs]

    def _share_limits(self) -> None:
        """A limit that some joints reach is given to all, unless the trace contradicts it."""
        outputs = list(range(len(self.fits)))
        for pair in self._ranges(outputs, 0):
            if self._adopt(outputs, 0, [pair] * len(outputs), f"the clip {list(pair)}"):
                break
        for kind in dict.fromkeys(fit.type for fit in self.fits):
            members = [at for at in outputs if self.fits[at].type == kind]
            if any(np.isfinite(self.limits[at][2:4]).any() for at in members):
                ends = [tuple(self._robot.joint_range[self.fits[at].joint]) for at in members]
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
            fit = self.fits[member]
            new = changed[member] = ActionClips(
                *old[:at], *map(shortest_decimal, own), *old[at + len(own) :]
            )
            first = fit.errors(new, fit.offset)[0] - fit.errors(old, fit.offset)[0]
            if not fit.holds(new) or (at < 4 and first > fit.tolerance):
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

    def _round_fits(self) -> None:
        weight = shortest_decimal(float(np.median([fit.weight for fit in self.fits])), 2e-6)
        lines = [fit.line(limits) for fit, limits in zip(self.fits, self.limits, strict=True)]
        slopes = [line.slope if line else fit.scale for line, fit in zip(lines, self.fits)]  # noqa: B905
        scales = shortest_decimals(
            slopes, [line.slope_tolerance if line else 0.0 for line in lines]
        )
        for at, (fit, line, scale) in enumerate(zip(self.fits, lines, scales, strict=True)):
            offset = fit.offset
            if line:
                uncertainty = max(line.noise, fit.tolerance / 32)
                offset = shortest_decimal(line.y_mean - scale * line.x_mean, uncertainty)
            self.fits[at] = replace(fit, weight=weight, scale=scale, offset=offset)

    def starts(self, joint: int, candidates: list[float]) -> list[float]:
        """Those default positions, of the candidates and others, that give the first target."""
        for fit, limits in zip(self.fits, self.limits, strict=True):
            if fit.joint == joint and fit.type != "velocity":
                first = fit.target[0]
                step = limits.step
                own = (
                    [first - (fit.wanted(limits)[0] - fit.base[0])]
                    if fit.type == "incremental"
                    else []
                )
                own += [first - step, first + step] if np.isfinite(step) else []
                every = candidates + [shortest_decimal(value, fit.tolerance / 4) for value in own]
                return [each for each in every if fit.errors(limits, each)[0] <= 2 * fit.tolerance]
        return candidates

    def write(self, draft: Draft, default: Floats) -> None:
        groups = []
        for kind, run in itertools.groupby(self.fits, lambda fit: fit.type):
            groups.append(self._group(kind, list(run), draft, default))
        first = self.fits[0]
        smoothing = {"weight": first.weight, "previous": first.previous} if first.previous else None
        clip = table([limits[:2] for limits in self.limits], UNBOUNDED, self.names)
        draft.action = pruned(clip=clip, filter=smoothing, groups=groups)
        for note in self._notes:
            draft.assume(note, EDIT)
        actions = np.array([fit.action for fit in self.fits])
        if np.isinf(self.limits).all():
            reach = f"[{actions.min():.3g}, {actions.max():.3g}]"
            draft.assume(f"actions are not clipped: any clip lies outside {reach}", EDIT)
        if np.isinf([limits.step for limits in self.limits]).all():
            speed = max(np.abs(np.diff(fit.target)).max() for fit in self.fits) * draft.rate
            draft.assume(
                "targets have no rate limit, and no clip that the trace does not reach; the "
                f"fastest moved by {speed:.3g} a second",
                EDIT,
            )

    def _group(self, kind: str, fits: list[ActionFit], draft: Draft, default: Floats) -> Entry:
        names = [self.names[fit.output] for fit in fits]
        limits = [self.limits[fit.output] for fit in fits]
        usual = [default[fit.joint] if kind == "position" else 0.0 for fit in fits]
        offsets = [fit.offset for fit in fits]
        plain = np.allclose(offsets, usual, rtol=0, atol=fits[0].tolerance / 4)
        uncertainty = [fit.tolerance / 8 * draft.rate for fit in fits]
        rates = shortest_decimals([each.step * draft.rate for each in limits], uncertainty)
        if np.isinf(rates).any():  # a policy.yaml has no infinite rates
            limited = {n: rate for n, rate in zip(names, rates, strict=True) if np.isfinite(rate)}
        else:
            limited = table(rates, None, names)
        return pruned(
            type=kind,
            joints=None if names == draft.joint_names else names,
            scale=table([fit.scale for fit in fits], 1.0, names),
            offset=None if plain else table(offsets, None, names),
            clip=table([each[2:4] for each in limits], UNBOUNDED, names),
            rate_limit=limited,
        )


def _refuse_collinear(trace: Trace, actions: Floats) -> None:
    if (constant := np.flatnonzero(is_constant(actions))).size:
        ambiguous = constant
        why = "never changed"
    else:
        alike = np.abs(np.atleast_2d(np.corrcoef(actions.T))) > 1 - 1e-10
        ambiguous = np.flatnonzero(alike.sum(axis=1) > 1)
        why = "moved as one"
    if ambiguous.size:
        problem = (
            f"is ambiguous: {spans(ambiguous.tolist())} {why}, so joint and scale are unknown; "
            "log a run with more varied motion"
        )
        raise InputError(problem, file=trace.path, field="action")
