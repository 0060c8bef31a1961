"""Finds a model's meshes, and converts those that MuJoCo cannot take as they are."""

import copy
import itertools
import os
from pathlib import Path

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError, one_line
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.packages import find_displaced, is_file, stated_places
from simreal_deploy.robot.shapes import thinned

NATIVE = (".stl", ".obj", ".msh")
READABLE = (".stl", ".obj", ".dae", ".ply", ".glb", ".off")
MAX_TRIANGLES = 20_000  # of a converted mesh, whose hull each compilation works out again
THICKNESS = 1e-4  # m that a flat mesh is given
EMPTY_STL = 84  # bytes: a header, and a count of no triangles
_NOT_FOUND = "mesh not found; source its package's workspace, or put it beside the model"


def locate(spec: mujoco.MjSpec, folder: Path, notes: Notes) -> dict[Path, Path]:
    """Give each mesh its whole path. Returns the files, by where a copy would look for them."""
    files = {}
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        address = mesh.file
        found = next(filter(is_file, stated_places(address, folder, spec.meshdir)), None)
        if found is None and (found := find_displaced(address, folder, spec.meshdir)):
            place = os.path.relpath(found.parent, folder)
            notes.add(f"meshes that are not at their stated path are from {place}", found.name)
        if found is None:
            _leave_out(spec, mesh, InputError(_NOT_FOUND, field=address), notes)
            continue
        files[next(stated_places(address, folder, spec.meshdir))] = found
        mesh.file = str(found)
    return files


def repair(spec: mujoco.MjSpec, notes: Notes) -> None:
    """Try each located mesh alone, and convert or remove it if it does not compile."""
    for mesh in spec.meshes:
        path = Path(mesh.file)
        if not mesh.file or (path.suffix.lower() in NATIVE and _compiles(spec, mesh)):
            continue
        try:
            _convert(spec, mesh, path, notes)
        except InputError as error:
            _leave_out(spec, mesh, error, notes)


def _convert(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, path: Path, notes: Notes) -> None:
    vertices, faces = _read(path)
    if not len(faces):
        notes.add("empty meshes are left out", path.name)
        _remove(spec, mesh)
        return
    text = "meshes that MuJoCo does not read are converted"
    if len(faces) > MAX_TRIANGLES:
        vertices, faces = thinned(vertices, faces, MAX_TRIANGLES)
        text += f", and thinned to {MAX_TRIANGLES} triangles"
    mesh = _blank_in_place_of(spec, mesh)
    _fill(mesh, vertices, faces)
    if _is_flat(vertices * mesh.scale) or not _compiles(spec, mesh):
        cube = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * THICKNESS / mesh.scale
        _fill(mesh, *_hull((vertices[:, None] + cube).reshape(-1, 3)))
        text = f"meshes without a volume become their hulls, at least {THICKNESS * 1e3:g} mm thick"
    notes.add(text, path.name)


def _blank_in_place_of(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> mujoco.MjsMesh:
    """One that has failed to compile keeps its file's normals, on which MuJoCo 3.17 crashes."""
    kept = {
        field: copy.copy(getattr(mesh, field))
        for field in ("name", "scale", "refpos", "refquat", "inertia", "maxhullvert")
    }
    spec.delete(mesh)
    return spec.add_mesh(**kept)


def _fill(mesh: mujoco.MjsMesh, vertices: Floats, faces: Indices) -> None:
    mesh.uservert = vertices.ravel().tolist()
    mesh.userface = faces.ravel().tolist()


def _hull(points: Floats) -> tuple[Floats, Indices]:
    import trimesh

    hull = trimesh.convex.convex_hull(points)
    return np.asarray(hull.vertices), np.asarray(hull.faces, np.intp)


def _is_flat(vertices: Floats) -> bool:
    centred = vertices - vertices.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return bool(np.ptp(centred @ normal) < THICKNESS / 10)


def _read(path: Path) -> tuple[Floats, Indices]:
    """Vertices in metres, and triangles. As in ROS, COLLADA's unit counts and its up axis not."""
    kind = path.suffix.lower()
    remedy = "convert it to STL or OBJ"
    if kind not in READABLE:
        raise InputError(f"is in no known mesh format; {remedy}", field=str(path))
    import trimesh  # here, since it takes longer to import than most models take to load

    try:
        scene = trimesh.load_scene(str(path), file_type=kind[1:], skip_materials=True)
        units = next((part.units for part in scene.geometry.values()), None)
        scale = trimesh.units.unit_conversion(units, "meters") if kind == ".dae" and units else 1.0
        whole = scene.to_mesh()
        surface = trimesh.Trimesh(whole.vertices * scale, whole.faces)  # joins equal vertices
    except Exception as error:  # its parsers raise anything on a damaged file
        raise InputError(f"cannot be read ({one_line(error)}); {remedy}", field=str(path)) from None
    if not len(surface.faces) and path.stat().st_size > EMPTY_STL:
        problem = "holds no triangles; export it again or, if it is in Git LFS, run `git lfs pull`"
        raise InputError(problem, field=str(path))
    return np.asarray(surface.vertices, float), np.asarray(surface.faces, np.intp)


def _users(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> list[mujoco.MjsGeom]:
    return [geom for geom in spec.geoms if geom.meshname == mesh.name]


def _collides(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> bool:
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    return any(
        each.contype or each.conaffinity or each.name in paired for each in _users(spec, mesh)
    )


def _compiles(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> bool:
    trial = mujoco.MjSpec()
    alone = trial.add_mesh(name="mesh")
    for field in (
        "file",
        "content_type",
        "scale",
        "inertia",
        "maxhullvert",
        "uservert",
        "userface",
    ):
        setattr(alone, field, getattr(mesh, field))
    geom = trial.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    geom.contype = geom.conaffinity = int(_collides(spec, mesh))
    try:
        trial.compile()
    except (ValueError, mujoco.FatalError):
        return False
    return True


def _leave_out(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, error: InputError, notes: Notes) -> None:
    """Raises the error instead, if the mesh takes part in collisions."""
    if _collides(spec, mesh):
        raise error
    users = _users(spec, mesh)
    weighs = any(
        not geom.parent.explicitinertial and geom.mass != 0 and geom.density != 0 for geom in users
    )
    text = "visual meshes that are missing or unreadable are left out"
    notes.add(f"{text}, and so is their mass" if weighs else text, Path(error.field).name)
    _remove(spec, mesh)


def _remove(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> None:
    for each in (*_users(spec, mesh), mesh):
        spec.delete(each)
