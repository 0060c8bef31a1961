"""Stairs and boxes, of other sizes and at other places in each simulation."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.rotations import from_euler, rotate
from simreal_deploy.sim.draw import Draw, Seed, generator
from simreal_deploy.sim.terrain import floor_of, share_pairs, take_after
from simreal_deploy.sim.world import KEYS

OBSTACLES = ("stairs.", "boxes.")
BLOCK = "simreal/block/"
"""With a number, it is the name of a block's mocap body and of its geom."""
FOOTING = 0.1  # m that a block goes below the ground, so that no contact pushes a foot under it
_UNUSED = (0.0, 0.0, 0.0, 1e-3, 1e-3, -10.0)
_COLOUR = (0.62, 0.57, 0.5, 1.0)
X, Y, HEADING, HALF_X, HALF_Y, TOP = range(6)
"""The columns of a block: m and rad on the ground's plane, with the halves along its own axes."""


def _most(draw: Draw, key: str) -> int:
    return round(draw.highest(key) if draw.states(key) else KEYS[key].default)


def _count(draw: Draw) -> int:
    steps = _most(draw, "stairs.steps") if draw.states("stairs.") else 0
    return 4 * steps + (_most(draw, "boxes.count") if draw.states("boxes.") else 0)


def add_obstacles(spec: mujoco.MjSpec, draw: Draw) -> None:
    """As many blocks as any simulation needs. They collide as the floor does."""
    floor = floor_of(spec, draw, "stairs and boxes")
    blocks = []
    for number in range(_count(draw)):
        body = spec.worldbody.add_body(name=f"{BLOCK}{number}", mocap=True)
        block = body.add_geom(name=body.name, type=mujoco.mjtGeom.mjGEOM_BOX, size=[1e-3] * 3)
        take_after(block, floor)
        block.material = ""
        block.rgba = _COLOUR
        blocks.append(block)
    share_pairs(spec, floor, blocks)


def stair_blocks(rise: float, run: float, steps: int, distance: float, landing: float) -> Floats:
    """(4 steps, 6). Level i, from 0, is a square frame of four blocks, with

    inner = distance + i run,   outer = distance + landing + (2 (steps - 1) - i) run
    """
    blocks = []
    for level in range(steps):
        inner = distance + level * run
        outer = distance + landing + (2 * (steps - 1) - level) * run
        middle = (outer + inner) / 2
        half = (outer - inner) / 2
        top = (level + 1) * rise
        for side in (1, -1):
            blocks.append([side * middle, 0.0, 0.0, half, outer, top])
            blocks.append([0.0, side * middle, 0.0, inner, half, top])
    return np.array(blocks)


def box_blocks(
    height: float, size: float, count: int, distance: float, spread: float, seed: Seed
) -> Floats:
    """(count, 6), spread evenly over a ring's area. No corner comes nearer than `distance`."""
    area, bearing, heading = generator(seed, "boxes").random((count, 3)).T
    inner = distance + size / math.sqrt(2)
    radius = np.sqrt(inner**2 + area * ((inner + spread) ** 2 - inner**2))
    x = radius * np.cos(math.tau * bearing)
    y = radius * np.sin(math.tau * bearing)
    sizes = np.tile([size / 2, size / 2, height], (count, 1))
    return np.column_stack([x, y, math.tau * heading, sizes])


class BlockShapes:
    """Gives another model of the scene the sizes that the blocks have in one simulation."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._geoms = block_geoms(model)
        self._own: Indices | None = None

    def take(self, batch: Batch, index: int) -> None:
        if not len(self._geoms):
            return
        if self._own is None:
            self._own = block_geoms(batch.model)
        model = self._model
        halves = batch.expand("geom_size")[index, self._own]
        model.geom_size[self._geoms] = model.geom_aabb[self._geoms, 3:] = halves
        model.bvh_aabb[model.body_bvhadr[model.geom_bodyid[self._geoms]], 3:] = halves
        model.geom_rbound[self._geoms] = np.linalg.norm(halves, axis=-1)


def block_geoms(model: mujoco.MjModel) -> Indices:
    return np.flatnonzero([model.geom(at).name.startswith(BLOCK) for at in range(model.ngeom)])


class Obstacles:
    def __init__(self, batch: Batch, draw: Draw, start: Floats) -> None:
        """`start` is the (2,) m at which the robot is set down."""
        self._batch = batch
        self._draw = draw
        self._start = start
        self._geoms = block_geoms(batch.model)
        self._blocks = np.zeros((batch.nsim, len(self._geoms), 6))

    def place(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        """Lay out the blocks of these simulations, which have just been reset."""
        for index, seed in zip(ids.tolist(), seeds, strict=True):
            laid = self._layout(index, seed)[: len(self._geoms)]
            laid[:, [X, Y]] += self._start
            self._blocks[index] = _UNUSED
            self._blocks[index, : len(laid)] = laid
        x, y, heading, half_x, half_y, top = np.moveaxis(self._blocks[ids], -1, 0)
        half_z = np.maximum(top + FOOTING, 1e-3) / 2
        slope = self._draw["ground_slope"][ids, None] + 0 * x
        tilt = from_euler(np.array([0 * x, -slope, 0 * x]))
        cos, sin = np.cos(heading / 2), np.sin(heading / 2)
        quats = [tilt[0] * cos, tilt[2] * sin, tilt[2] * cos, tilt[0] * sin]
        batch = self._batch
        bodies = batch.model.geom_bodyid[self._geoms]
        mocaps = np.ix_(ids, batch.model.body_mocapid[bodies])
        batch.bind("mocap_pos")[mocaps] = np.stack(rotate(tilt, (x, y, top - half_z)), axis=-1)
        batch.bind("mocap_quat")[mocaps] = np.stack(quats, axis=-1)
        halves = np.stack([half_x, half_y, half_z], axis=-1)
        bounds = np.concatenate([0 * halves, halves], axis=-1)
        geoms = np.ix_(ids, self._geoms)
        batch.expand("geom_size")[geoms] = halves
        batch.expand("geom_rbound")[geoms] = np.linalg.norm(halves, axis=-1)
        batch.expand("geom_aabb")[geoms] = bounds
        batch.expand("bvh_aabb")[np.ix_(ids, batch.model.body_bvhadr[bodies])] = bounds

    def _layout(self, index: int, seed: Seed) -> Floats:
        def drawn(group: str, *names: str) -> list[float]:
            return [float(self._draw[f"{group}.{name}"][index]) for name in names]

        blocks = [np.zeros((0, 6))]
        rise, run, steps, *rest = drawn("stairs", "rise", "run", "steps", "distance", "landing")
        if rise:
            blocks.append(stair_blocks(rise, run, round(steps), rest[0], rest[1]))
        height, size, count, *rest = drawn("boxes", "height", "size", "count", "distance", "spread")
        if height:
            blocks.append(box_blocks(height, size, round(count), rest[0], rest[1], seed))
        return np.vstack(blocks)

    def tops(self, points: Floats, ids: Indices | slice = slice(None)) -> Floats:
        """(simulations, n) m of block under (simulations, n, 2) points of the ground's plane."""
        x, y, heading, half_x, half_y, top = np.moveaxis(self._blocks[ids, None], -1, 0)
        dx = points[..., :1] - x
        dy = points[..., 1:] - y
        cos, sin = np.cos(heading), np.sin(heading)
        over = (np.abs(cos * dx + sin * dy) <= half_x) & (np.abs(cos * dy - sin * dx) <= half_y)
        return np.asarray((top * over).max(axis=-1, initial=0.0))
