"""What a MuJoCo model looks like, as coloured triangles."""

import itertools
from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.rotations import rotate

SHOWN_GROUPS = 3  # as in MuJoCo's viewer; by custom the later ones hold collision shapes
SIDES = 20  # of a round shape
FEWEST_TRIANGLES = 100  # that a mesh is thinned to
_UNSET_COLOUR = (0.5, 0.5, 0.5, 1.0)
_KIND = mujoco.mjtGeom


class Shape(NamedTuple):
    body: int
    colour: tuple[float, ...]
    """Red, green, blue and opacity, from 0 to 1."""
    vertices: Floats
    """(vertices, 3) m, in the body's frame."""
    faces: Indices
    """(triangles, 3), anticlockwise from outside."""


def shapes(model: mujoco.MjModel, bodies: Collection[int], budget: int) -> list[Shape]:
    """One for each body and colour, with meshes thinned to about `budget` triangles in all.

    Planes, height fields and textures are left out.
    """
    found = shown_geoms(model, bodies)
    share = budget / max(sum(len(faces) for _, faces in found.values()), 1)
    merged: dict[tuple[int, tuple[float, ...]], tuple[Floats, Indices]] = {}
    for geom, (vertices, faces) in found.items():
        if model.geom_dataid[geom] >= 0:
            most = max(int(share * len(faces)), FEWEST_TRIANGLES)
            vertices, faces = thinned(vertices, faces, most)
        vertices = np.array(rotate(model.geom_quat[geom], vertices.T)).T + model.geom_pos[geom]
        key = int(model.geom_bodyid[geom]), colour_of(model, geom)
        if key in merged:
            faces = np.vstack([merged[key][1], faces + len(merged[key][0])])
            vertices = np.vstack([merged[key][0], vertices])
        merged[key] = vertices, faces
    return [Shape(*key, *surface) for key, surface in merged.items() if len(surface[1])]


def shown_geoms(
    model: mujoco.MjModel, bodies: Collection[int]
) -> dict[int, tuple[Floats, Indices]]:
    """The vertices and faces of each geom that a viewer shows, in the geom's frame."""
    own = [at for at in range(model.ngeom) if model.geom_bodyid[at] in bodies]
    own = [at for at in own if colour_of(model, at)[3] > 0]
    found = {at: each for at in own if (each := surface_of(model, at)) is not None}
    return {at: found[at] for at in found if model.geom_group[at] < SHOWN_GROUPS} or found


def colour_of(model: mujoco.MjModel, geom: int) -> tuple[float, ...]:
    own = model.geom_rgba[geom]
    material = model.geom_matid[geom]
    colour = model.mat_rgba[material] if material >= 0 and tuple(own) == _UNSET_COLOUR else own
    return tuple(np.clip(colour, 0.0, 1.0).tolist())


def surface_of(model: mujoco.MjModel, geom: int) -> tuple[Floats, Indices] | None:
    kind = _KIND(model.geom_type[geom])
    size = model.geom_size[geom]
    if kind in (_KIND.mjGEOM_MESH, _KIND.mjGEOM_SDF):
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        return vertices.astype(float), faces.astype(np.intp)
    if kind == _KIND.mjGEOM_BOX:
        return _box(size)
    radius, half = size[:2]
    if kind == _KIND.mjGEOM_CYLINDER:  # each rim twice, so that it is shaded as an edge
        rims = [(radius, -half)] * 2 + [(radius, half)] * 2
        return _lathe(np.array([(0, -half), *rims, (0, half)]))
    angles = np.linspace(0, np.pi / 2, SIDES // 4 + 1)
    dome = np.column_stack([np.cos(angles), np.sin(angles)])
    if kind == _KIND.mjGEOM_CAPSULE:
        top = radius * dome + (0, half)
        return _lathe(np.vstack([top[::-1] * (1, -1), top]))
    if kind in (_KIND.mjGEOM_SPHERE, _KIND.mjGEOM_ELLIPSOID):
        vertices, faces = _lathe(np.vstack([dome[:0:-1] * (1, -1), dome]))
        return vertices * (radius if kind == _KIND.mjGEOM_SPHERE else size), faces
    return None


def _lathe(outline: Floats) -> tuple[Floats, Indices]:
    """Turn points of radius and height, lowest first, about z."""
    angles = np.linspace(0, 2 * np.pi, SIDES, endpoint=False)
    radius, height = outline.T[:, :, None]
    rings = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height)
    here = np.arange((len(outline) - 1) * SIDES).reshape(-1, SIDES)
    beside = np.roll(here, -1, axis=1)
    corners = [here, beside, beside + SIDES, here, beside + SIDES, here + SIDES]
    return np.stack(rings, -1).reshape(-1, 3), np.stack(corners, -1).reshape(-1, 3)


def _box(size: Floats) -> tuple[Floats, Indices]:
    """Sides share no vertices, so that they are shaded flat."""
    side = np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])
    sides = [
        np.roll(side * (1, sign, sign), axis, axis=1)
        for axis, sign in itertools.product(range(3), (1, -1))
    ]
    faces = 4 * np.arange(6)[:, None] + (0, 1, 2, 0, 2, 3)
    return np.vstack(sides) * size, faces.reshape(-1, 3)


def thinned(vertices: Floats, faces: Indices, most: int) -> tuple[Floats, Indices]:
    """Join the vertices in each cell of a grid, which grows until few enough triangles are left."""
    first, second, third = vertices[faces.T]
    area = np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2
    cell = np.sqrt(area / most)
    while len(faces) > most and cell > 0:
        cells = ((vertices - vertices.min(axis=0)) / cell).astype(np.intp)
        keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
        _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
        vertices = np.column_stack([np.bincount(group, axis) / counts for axis in vertices.T])
        faces = group[faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        cell *= 1.25
    return vertices, faces
