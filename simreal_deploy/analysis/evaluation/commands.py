"""The command of each episode: the user's, or one drawn from the bundle's ranges."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import Steering
from simreal_deploy.sim.draw import generator

# For a bundle that does not say what training drew: a gentle walk, and a goal that is not turned.
_FALLBACKS = {
    "twist": {"vx": (-0.5, 0.5), "vy": (-0.25, 0.25), "wz": (-0.5, 0.5)},
    "pose": {"qw": (1.0, 1.0)},
}


def _text(values: Floats) -> str:
    return ",".join(map(repr, values.tolist()))


class Commands:
    """Each passes through the node's own `Steering`, and holds for its whole episode."""

    def __init__(self, policy: Policy, given: str = "") -> None:
        self._policy, spec = policy, policy.contract.command
        self.names = spec.names
        self.notes: list[str] = []
        self._fixed: Floats | None = None
        if given.strip() or not spec.names:
            steering = Steering(policy, given)
            self._fixed = steering.command(0.0)
            if steering.clamps:
                kept = ",".join(f"{value:g}" for value in self._fixed)
                self.notes.append(f"the command is {kept}: the node keeps it within training's")
            return
        stated = {name: ends for name, ends in spec.ranges.items() if np.isfinite(ends).all()}
        if spec.kind == "pose" and not {"x", "y", "z"} <= set(stated):
            problem = "has none for x, y and z to draw goals from; add them, or give --command"
            raise InputError(problem, file=policy.bundle.path, field="command.ranges")
        fallbacks = _FALLBACKS.get(spec.kind, {})
        ranges = {name: stated.get(name, fallbacks.get(name, (0.0, 0.0))) for name in spec.names}
        self._ranges = np.clip(np.array(list(ranges.values())).T, *policy.command_range)
        words = {
            name: f"{name} {low:g}" + f" to {high:g}" * bool(low != high)
            for name, (low, high) in zip(spec.names, self._ranges.T, strict=True)
        }
        if stated:
            own = ", ".join(words[name] for name in words if name in stated)
            self.notes.append(f"each episode draws its command from the bundle's ranges: {own}")
        if rest := ", ".join(words[name] for name in words if name not in stated):
            self.notes.append(f"where the bundle has no command.ranges, episodes draw {rest}")

    def of(self, seed: int, episodes: range) -> Floats:
        """(episodes, columns)."""
        if self._fixed is not None:
            return np.tile(self._fixed, (len(episodes), 1))
        drawn = (generator((seed, index), "commands").uniform(*self._ranges) for index in episodes)
        return np.array([Steering(self._policy, _text(each)).command(0.0) for each in drawn])
