"""Ground that slopes and has bumps, by a different amount in each simulation."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.sim.draw import Draw, Seed, generator

GROUND = "simreal/ground"
BUMPS = "simreal/bumps"
REACH = 40.0  # m of bumps in each direction; the ground is smooth beyond
TILE = 0.4  # m; half of it is flat
SHUFFLE = 5.0  # m by which each simulation's bumps are shifted, at most
_COPIED = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "rgba")
_PAIR_COPIED = ("condim", "friction", "solref", "solimp", "margin", "gap")


def floor_of(spec: mujoco.MjSpec, draw: Draw, keys: str) -> mujoco.MjsGeom:
    """The model's ground, which these keys of the world build on."""
    planes = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    floors = [geom for geom in planes if geom.contype or geom.conaffinity or geom.name in paired]
    if len(floors) != 1 or np.any(floors[0].pos[2]):
        problem = (
            "need a model whose ground is one plane at z = 0; remove them, or use such a model"
        )
        raise InputError(problem, file=draw.world.path, field=keys)
    return floors[0]


def take_after(geom: mujoco.MjsGeom, floor: mujoco.MjsGeom) -> None:
    for field in _COPIED:
        setattr(geom, field, getattr(floor, field))


def share_pairs(
    spec: mujoco.MjSpec, floor: mujoco.MjsGeom, geoms: list[mujoco.MjsGeom]
) -> list[mujoco.MjsPair]:
    """Give each geom the explicit contact pairs that the floor has, and return the floor's."""
    pairs = [pair for pair in spec.pairs if floor.name in (pair.geomname1, pair.geomname2)]
    for pair in pairs:
        other = pair.geomname2 if pair.geomname1 == floor.name else pair.geomname1
        for geom in geoms:
            copied = spec.add_pair(geomname1=geom.name, geomname2=other)
            for field in _PAIR_COPIED:
                setattr(copied, field, getattr(pair, field))
    return pairs


def add_terrain(spec: mujoco.MjSpec, draw: Draw) -> None:
    """Put the floor on a mocap body, and bumps that sink into it on another."""
    floor = floor_of(spec, draw, "ground_slope and ground_roughness")
    geoms = []
    for name in (GROUND, BUMPS) if draw.highest("ground_roughness") else (GROUND,):
        geoms.append(geom := spec.worldbody.add_body(name=name, mocap=True).add_geom(name=name))
        geom.type = floor.type
        geom.size = floor.size
        geom.material = floor.material
        take_after(geom, floor)
    if len(geoms) > 1:
        tiles = np.random.default_rng(0).integers(2, size=(round(2 * REACH / TILE),) * 2)
        heights = np.kron(tiles, np.ones((2, 2)))
        size = [REACH, REACH, draw.highest("ground_roughness"), 0.1]
        rows, columns = heights.shape
        spec.add_hfield(name=BUMPS, nrow=rows, ncol=columns, size=size, userdata=heights.ravel())
        geoms[1].type = mujoco.mjtGeom.mjGEOM_HFIELD
        geoms[1].hfieldname = BUMPS
    for pair in share_pairs(spec, floor, geoms):
        spec.delete(pair)
    floor.contype = floor.conaffinity = 0
    floor.material = ""
    floor.rgba = [0, 0, 0, 0]


def shape_terrain(batch: Batch, draw: Draw, ids: Indices, seeds: list[Seed]) -> None:
    slope = draw["ground_slope"][ids]
    top = draw.highest("ground_roughness")
    cos, sin = np.cos(slope), np.sin(slope)
    turn = np.column_stack([np.cos(slope / 2), 0 * slope, -np.sin(slope / 2), 0 * slope])
    batch.bind("mocap_quat")[ids, batch.model.body(GROUND).mocapid[0]] = turn
    if top:
        x, y = np.array([generator(seed, BUMPS).uniform(-SHUFFLE, SHUFFLE, 2) for seed in seeds]).T
        z = draw["ground_roughness"][ids] - top - 1e-4
        bumps = batch.model.body(BUMPS).mocapid[0]
        batch.bind("mocap_quat")[ids, bumps] = turn
        batch.bind("mocap_pos")[ids, bumps] = np.column_stack(
            [cos * x - sin * z, y, sin * x + cos * z]
        )
