"""Fills in the targets that the controls do not show, by the law that the others follow.

target[k] = c + b0 a[k] + b1 a[k-1] + b2 target[k-1] + b3 q[k]        for one of the actions a
"""

import itertools

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.inference.action_fit import delayed
from simreal_deploy.importers.inference.regression import (
    RELATIVE_TOLERANCE,
    is_constant,
    magnitude,
    ransac,
    unexplained_variance,
    unsaturated,
)

_FORMS = ([0, 1], [0, 1, 2], [0, 1, 3], [0, 1, 4])  # which of the coefficients are not zero


class TargetLaw:
    def __init__(self, target: Floats, position: Floats, actions: Floats) -> None:
        """`target` is NaN where it is unknown."""
        self._target = target
        self._tolerance = RELATIVE_TOLERANCE * magnitude(np.nan_to_num(target))
        self._coefficients = np.zeros(5)
        self._features = np.zeros((len(target), 5))
        self.holds: Flags = np.zeros(len(target), bool)
        """The ticks at which the law gives the target."""
        known = np.isfinite(target)
        if known.sum() < 3:
            return
        rows = known & np.roll(known, 1)
        rows[known] &= unsaturated(target[known])
        ranking = unexplained_variance(target[known, None], actions[known])[0].argsort()
        for output, form in itertools.product(ranking[:3], _FORMS):
            action = actions[:, output]
            columns = [np.ones(len(action)), action, delayed(action, 0.0), delayed(target, 0.0)]
            features = np.column_stack([*columns, position])
            solution = ransac(features[rows][:, form], target[rows], self._tolerance)
            if solution is not None and abs(solution[1]) > 1e-3:
                self._coefficients[form] = solution
                self._features = features
                self.holds = np.abs(features[:, form] @ solution - target) <= 2 * self._tolerance
                return

    def filled(self, start: int, name: str) -> Floats:
        """The targets, with the law's at each gap and before the tick `start`."""
        target = self._target.copy()
        target[:start] = np.nan
        known = target[np.isfinite(target)]
        if known.size and is_constant(known):
            return np.full(len(target), known[0])
        if known.size == target.size:
            return target
        if not self.holds.any():
            raise InputError(
                f"{name} is so often at its torque limit that its targets cannot be told; check "
                "that the script's robot walks, or log a trace with TraceWriter"
            )
        # An extreme that the law does not give, or that recurs, is a clip.
        low, high = (
            end if self._is_clip(target, end) else side * np.inf
            for end, side in ((known.min(), -1), (known.max(), 1))
        )
        c, *_, memory, _ = self._coefficients
        for tick in np.flatnonzero(np.isnan(target)):
            features = self._features[tick].copy()
            features[3] = target[tick - 1] if tick else c / (1 - memory)
            target[tick] = np.clip(features @ self._coefficients, low, high)
        return target

    def _is_clip(self, target: Floats, end: float) -> bool:
        at_end = np.abs(target - end) <= self._tolerance
        return bool(at_end.sum() > 2 or not self.holds[at_end].any())


def fill_gaps(
    targets: Floats, positions: Floats, actions: Floats, names: list[str]
) -> tuple[Floats, list[str]]:
    """(ticks, joints) targets without NaN, and what was assumed."""
    pairs = zip(targets.T, positions.T, strict=True)
    laws = [TargetLaw(target, position, actions) for target, position in pairs]
    driven = [at for at, law in enumerate(laws) if law.holds.any()]
    start = 0
    notes = []
    if driven:
        holds = np.column_stack([laws[at].holds for at in driven])
        following = holds.sum(axis=1) > 0.5 * np.isfinite(targets[:, driven]).sum(axis=1)
        start = int(following.argmax()) if following.argmax() > 2 else 0
    if start:
        notes.append(
            f"the script applies its policy's actions only from tick {start}; a bundle applies "
            "them from its first"
        )
    if gaps := int(np.isnan(targets[start:]).sum()):
        notes.append(
            f"{gaps} of {targets.size} targets were hidden by a torque limit, and follow the "
            "same law as the others"
        )
    filled = [law.filled(start, name) for law, name in zip(laws, names, strict=True)]
    return np.column_stack(filled), notes
