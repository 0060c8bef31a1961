"""The values that a world takes in each of many simulations."""

import zlib
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.distribution import Distribution, span
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import matching
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import KEYS, Entry, World, is_vector

Seed = int | Sequence[int]
SHAPE = ("bodies.inertia_stretch", "bodies.inertia_shear")


def generator(seed: Seed, purpose: str) -> np.random.Generator:
    """Each purpose has its own stream, so that changing one value of a world moves no other."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), *np.ravel(seed).tolist()])


class Draw:
    """`draw["joints.friction"]` is (count, joints), and `draw["command_delay"]` is (count,).

    Bodies are those of `body_ids`. A vector adds an axis of 3. NaN stands for the model's value.
    """

    def __init__(self, world: World, robot: Robot, count: int) -> None:
        self.world = world
        model = robot.source.model
        self.body_ids: Indices = np.flatnonzero(model.body_rootid == robot.root_body)
        names = {"joints": robot.joint_names, "bodies": [model.body(b).name for b in self.body_ids]}
        self.names = names
        self.pinned: dict[str, Floats] = {}
        """By an entry's label, (count,) values that `redraw` takes in place of the world's."""
        self.seeds: list[Seed] = [0] * count
        """Each simulation's, as of the last `redraw`."""
        self._values: dict[str, Floats] = {}
        for key, quantity in KEYS.items():
            group = key.rpartition(".")[0]
            shape = [len(names[group])] if group in names else []
            if is_vector(key):
                shape.append(3)
            self._values[key] = np.full((count, *shape), quantity.default)
        self._places: list[tuple[Entry, list[int]]] = []
        for entry in world.entries():
            own = names.get(entry.group, [])
            places = []
            if entry.group == "bodies" and entry.pattern == "base" and "base" not in own:
                places = [0]
            elif entry.pattern is not None:
                with located(world.path, entry.group):
                    places = matching(
                        entry.pattern, own, "body" if entry.group == "bodies" else "joint"
                    )
            self._places.append((entry, places))
        exact = {"base", *names["joints"], *names["bodies"]}
        self._places.sort(key=lambda pair: pair[0].pattern in exact)  # a name beats a pattern
        self._stated = {entry.key for entry, _ in self._places}
        for key, quantity in KEYS.items():
            if quantity.needs and key in self._stated and not self.states(*quantity.needs):
                problem = f"has no effect without {quantity.needs[0]}; add that, or remove it"
                raise InputError(problem, file=world.path, field=key)

    def __getitem__(self, key: str) -> Floats:
        return self._values[key]

    def states(self, *keys: str) -> bool:
        """Whether the world gives any of these, or any key of a group such as `imu.`."""
        return any(
            each == key or (key[-1] == "." and each.startswith(key))
            for each in self._stated
            for key in keys
        )

    def covered(self, key: str) -> list[int]:
        """The joints or bodies for which the world gives a key."""
        return sorted({at for entry, places in self._places if entry.key == key for at in places})

    def highest(self, key: str) -> float:
        """The highest value that can be drawn for a key, or 0 if the world does not state it."""
        tops = (min(span(e.value)[1], e.quantity.high) for e, _ in self._places if e.key == key)
        return max(tops, default=0.0)

    def redraw(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        for index, seed in zip(ids, seeds, strict=True):
            self.seeds[index] = seed
        for entry, places in self._places:
            view = self._view(entry)
            value = entry.value
            rows: Floats | float
            if entry.label in self.pinned:
                rows = self.pinned[entry.label][ids, None]
            elif isinstance(value, Distribution):
                draws = [
                    value.draw(generator(seed, entry.label), len(places) or 1) for seed in seeds
                ]
                rows = np.clip(draws, entry.quantity.low, entry.quantity.high)
            else:
                rows = value
            view[np.ix_(ids, np.array(places or [0]))] = rows

    def random_values(self) -> dict[str, Floats]:
        """By label, what each distribution gave: (count, the joints or bodies that it covers)."""
        return {
            entry.label: self._view(entry)[:, places or [0]]
            for entry, places in self._places
            if isinstance(entry.value, Distribution)
        }

    def _view(self, entry: Entry) -> Floats:
        values = self._values[entry.key]
        values = values if entry.axis is None else values[..., entry.axis]
        return values[:, None] if entry.pattern is None else values


class Stream:
    """Random numbers for each tick. Those of one simulation depend only on its seed."""

    BLOCK = 64  # ticks drawn at once

    def __init__(self, purpose: str, count: int, width: int, *, normal: bool) -> None:
        self._purpose = purpose
        self._normal = normal
        self._generators = [np.random.default_rng(0)] * count
        self._block = np.zeros((count, self.BLOCK, width), np.float32)
        self._used = self.BLOCK

    def seed(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        for index, seed in zip(ids, seeds, strict=True):
            self._generators[index] = generator(seed, self._purpose)
        if len(ids) == len(self._block):
            self._used = self.BLOCK

    def next(self) -> Floats:
        """(count, width), standard normal or uniform on [0, 1)."""
        if self._used == self.BLOCK:
            self._used = 0
            for random, rows in zip(self._generators, self._block, strict=True):
                (random.standard_normal if self._normal else random.random)(
                    dtype=np.float32, out=rows
                )
        self._used += 1
        return self._block[:, self._used - 1].astype(float)
