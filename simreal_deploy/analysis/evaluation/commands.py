"""The commands of each episode: the user's, or some drawn from the bundle's ranges."""

from collections.abc import Iterable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import Steering
from simreal_deploy.rollout.schedule import Schedule
from simreal_deploy.sim.draw import generator

DRAWN = "_"
STRETCH = 2.5  # s for which a changing command holds, on average
JITTER = 0.2  # of a stretch, so that changes meet every phase of a gait
SHORTEST = 0.1  # s; a shorter episode holds one command
AHEAD = 0.5  # the chance that full speed is forward, and not along any other axis
# For a bundle that does not say what training drew: a gentle walk, and a goal that is not turned.
_FALLBACKS = {
    "twist": {"vx": (-0.5, 0.5), "vy": (-0.25, 0.25), "wz": (-0.5, 0.5)},
    "pose": {"qw": (1.0, 1.0)},
}


def as_text(command: Iterable[float]) -> str:
    return ",".join(repr(float(value)) for value in command)


class Commands:
    """Each passes through the node's own `Steering`."""

    def __init__(self, policy: Policy, given: str = "") -> None:
        """`given` is such as "0.5,0,0". A column written as `_` is drawn; if empty, all are."""
        self._policy = policy
        spec = policy.contract.command
        self.names = spec.names
        self.notes: list[str] = []
        words = given.strip("[]() ").replace(",", " ").split()
        words = words if given.strip() else [DRAWN] * len(self.names)
        drawn = [name for name, word in zip(self.names, words, strict=False) if word == DRAWN]
        stated = {name: ends for name, ends in spec.ranges.items() if np.isfinite(ends).all()}
        if spec.kind == "pose" and {"x", "y", "z"} & (set(drawn) - set(stated)):
            problem = "has none for x, y and z to draw goals from; add them, or give --command"
            raise InputError(problem, file=policy.bundle.path, field="command.ranges")
        known = {**_FALLBACKS.get(spec.kind, {}), **stated}
        ranges = np.array([known.get(name, (0.0, 0.0)) for name in self.names]).reshape(-1, 2)
        self._ranges = np.clip(ranges.T, *policy.command_range)
        self._drawn = np.isin(self.names, drawn)
        if drawn and len(words) == len(self.names):
            tops = zip(words, self._ranges[1].tolist(), strict=True)
            given = ",".join(repr(top) if word == DRAWN else word for word, top in tops)
        steering = Steering(policy, given)
        self._given = steering.command(0.0)
        if steering.clamps and len(drawn) < len(self.names):
            values = zip(words, self._given, strict=True)
            kept = ",".join(word if word == DRAWN else f"{value:g}" for word, value in values)
            self.notes.append(f"the command is {kept}: the node keeps it within its ranges")
        if own := self._listed([name for name in drawn if name in stated]):
            self.notes.append(f"commands are drawn from the bundle's ranges: {own}")
        if rest := self._listed([name for name in drawn if name not in stated]):
            self.notes.append(
                f"where the bundle has no command.ranges, episodes draw {rest}; "
                f"--command sets others, with {DRAWN} for a column to draw"
            )

    def _listed(self, names: list[str]) -> str:
        return ", ".join(
            f"{name} {low:g}" + (f" to {high:g}" if low != high else "")
            for name, (low, high) in zip(self.names, self._ranges.T, strict=True)
            if name in names
        )

    def of(self, seed: int, episodes: range) -> Floats:
        """(episodes, columns)."""
        commands = np.tile(self._given, (len(episodes), 1))
        for row, index in zip(commands, episodes if self._drawn.any() else (), strict=False):
            drawn = generator((seed, index), "commands").uniform(*self._ranges)
            row[:] = self._as_the_node_takes(np.where(self._drawn, drawn, row))
        return commands

    def changing(self, seed: int, index: int, duration: float) -> Schedule:
        """A new command about every `STRETCH`. Velocities include a stop from full speed."""
        if not self.names or duration < SHORTEST:
            return Schedule.held(self.of(seed, range(index, index + 1))[0])
        random = generator((seed, index), "commands")
        steered = self._policy.contract.command.kind == "twist"
        count = max(round(duration / STRETCH), 2 if steered else 1)
        starts = (np.arange(count) + random.uniform(-JITTER, JITTER, count)) * duration / count
        starts[0] = 0.0
        low, high = self._ranges
        commands = random.uniform(low, high, (count, len(self.names)))
        for first in range(random.integers(min(count - 1, 3)), count - 1, 4) if steered else ():
            commands[first, :3] = self._full_speed(random, commands[first, :3])
            commands[first + 1, :3] = 0.0
        return Schedule(starts, np.array([self._as_the_node_takes(row) for row in commands]))

    def _full_speed(self, random: np.random.Generator, drawn: Floats) -> Floats:
        """One axis is at an end of its range. The others are zero or as drawn."""
        ends = self._ranges[:, :3]
        moving = np.argwhere(ends != 0)
        if not len(moving):
            return drawn
        ahead = random.random() < AHEAD and ends[1, 0] > 0
        end, axis = (1, 0) if ahead else random.choice(moving)
        velocity = drawn * (random.random() < 0.5)
        velocity[axis] = ends[end, axis]
        return velocity

    def _as_the_node_takes(self, command: Floats) -> Floats:
        return Steering(self._policy, as_text(command)).command(0.0)
