"""Hands out a world's values, and keeps account of what an export has not carried over."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.errors import listed, located
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import GROUPS, KEYS, World
from simreal_deploy.sysid.export.spread import Spread


class ExportedWorld(NamedTuple):
    text: str
    remarks: list[str]
    """What was left out or changed. The text has them too, as comments."""


class Ledger:
    """A key counts as left out until a target takes it, so a new key cannot get lost."""

    def __init__(self, world: World, robot: Robot) -> None:
        self.world = world
        self.robot = robot
        with located(world.path, "delta"):  # nothing else here would notice another robot's
            for name in world.delta.open().layout.joints if world.delta else ():
                robot.index(name)
        self._entries = list(world.entries())
        # Drawing each entry's own number shows which of them holds for each joint and body.
        self._draw = draw = Draw(world, robot, 1)
        draw.pinned = {entry.label: np.array([at]) for at, entry in enumerate(self._entries)}
        draw.redraw(np.zeros(1, np.intp), [0])
        self.names = draw.names
        self.body_ids = draw.body_ids
        self._taken: set[str] = set()
        self._notes: list[str] = []
        self._reshaped: set[str] = set()

    def take(self, *keys: str) -> bool:
        """Count these keys as exported, and return whether the world states any of them."""
        self._taken.update(keys)
        return self.states(*keys)

    def states(self, *keys: str) -> bool:
        return self._draw.states(*keys)

    def places(self, *keys: str) -> list[int]:
        """Take these keys, and return the joints or bodies that have any of them."""
        self.take(*keys)
        return sorted({place for key in keys for place in self._draw.covered(key)})

    def value(
        self, key: str, place: int | None = None, axis: int | None = None, model: float = math.nan
    ) -> Spread:
        """The world's value, or else the key's default, or `model` if the model supplies that."""
        if self.states(key) and (place is None or place in self._draw.covered(key)):
            at = tuple(each for each in (0, place, axis) if each is not None)
            return Spread.of(self._entries[int(self._draw[key][at])])
        default = KEYS[key].default
        return Spread.at(model if math.isnan(default) else default)

    def joints(self, places: Iterable[int]) -> str:
        return listed(self.robot.joint_names[place] for place in places)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def centre(self, spread: Spread) -> float:
        """The centre, for a field that takes one number. A distribution gets a note."""
        for key in sorted(spread.keys):
            self.note(f"{key} cannot be drawn where it is a field's value, so that has its centre")
        return spread.centre

    def pair(self, spread: Spread) -> tuple[float, float]:
        """The two numbers that an event term takes."""
        self._reshaped |= spread.reshaped
        return spread.first, spread.second

    def remarks(self) -> list[str]:
        notes = list(dict.fromkeys(self._notes))
        if self.world.delta:
            notes.append(
                f"to carry the delta, add what {self.world.delta.file} gives to each motor's "
                "torque at every physics step, as docs/delta.md sets out"
            )
        if self._reshaped:
            keys = ", ".join(sorted(self._reshaped))
            notes.append(f"drawn in another shape, with the same ends or deviation: {keys}")
        lines = [f"not expressed: {each}" for each in self._left_out()]
        lines += [f"note: {each}" for each in notes]
        return ["".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines]

    def _left_out(self) -> Iterator[str]:
        keys: dict[str, list[str]] = {}
        for entry in self._entries:
            if entry.key not in self._taken:
                keys.setdefault(entry.key, []).extend(filter(None, [entry.pattern]))
        for key, patterns in keys.items():
            yield key + (f" of {listed(patterns)}" if patterns else "")
        counted = {"format", *GROUPS, *World.quantities()}
        for name in type(self.world).model_fields:
            if name not in counted and getattr(self.world, name):
                yield name
