"""Gives each body a mass and an inertia that a rigid body can have."""

from collections.abc import Iterator

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.loading.notes import Notes

SMALL_MASS = 0.01  # kg
DENSITY = 1000.0  # kg/m^3, as in MuJoCo and PhysX
NEGLIGIBLE = 1e-14  # kg or kg m^2; MuJoCo takes less than this for none
THINNEST = 1e-3  # of a repaired body's largest second moment


def rigid_groups(spec: mujoco.MjSpec) -> Iterator[list[mujoco.MjsBody]]:
    """Bodies that move as one, with the topmost first."""

    def fixed_to(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
        return [
            body,
            *(each for child in body.bodies if not child.joints for each in fixed_to(child)),
        ]

    roots = spec.worldbody.bodies
    yield from map(fixed_to, roots)
    yield from (fixed_to(each) for root in roots for each in root.find_all("body") if each.joints)


def weigh_as_urdf(spec: mujoco.MjSpec, notes: Notes) -> None:
    """A link without an <inertial> has no mass, where MuJoCo would fill its shapes with water.

    The shapes still count where nothing that is fixed to the link has a mass either.
    """
    for group in rigid_groups(spec):
        weighed = any(body.mass > NEGLIGIBLE for body in group)
        for body in [body for body in group if body.geoms and not body.explicitinertial]:
            if weighed:
                _set(body, 0.0, np.zeros(3))
                notes.add("links without an <inertial> add no mass", body.name)
            elif group[0].joints:
                notes.add(
                    f"links without an <inertial> have a density of {DENSITY:g} kg/m^3", body.name
                )


def repair(spec: mujoco.MjSpec, notes: Notes) -> None:
    for body in spec.bodies[1:]:
        if body.explicitinertial:
            _make_consistent(body, notes)
    for group in rigid_groups(spec):
        if group[0].joints and not any(map(_has_mass, group)):
            _set(group[0], SMALL_MASS, _ball(SMALL_MASS))
            notes.add(f"moving links without a mass get {SMALL_MASS * 1e3:g} g", _name(group[0]))


def _name(body: mujoco.MjsBody) -> str:
    return str(body.name or "an unnamed body")


def _has_mass(body: mujoco.MjsBody) -> bool:
    if body.explicitinertial:
        return bool(body.mass > NEGLIGIBLE)
    return any(geom.mass > 0 or (np.isnan(geom.mass) and geom.density > 0) for geom in body.geoms)


def _ball(mass: float) -> Floats:
    """The moments I = 2/5 m r^2 of a ball of this mass."""
    radius = (3 * mass / (4 * np.pi * DENSITY)) ** (1 / 3)
    return np.full(3, max(0.4 * mass * radius**2, 100 * NEGLIGIBLE))


def _make_consistent(body: mujoco.MjsBody, notes: Notes) -> None:
    """Principal moments I are possible if each second moment S = sum(I) / 2 - I is positive.

    That is the triangle inequality. Raising those that are not changes the inertia the least.
    """
    xx, yy, zz, xy, xz, yz = body.fullinertia
    full = not np.isnan(xx)
    tensor = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) if full else np.diag(body.inertia)
    if not (np.isfinite(tensor).all() and 0 <= body.mass < np.inf):
        raise InputError("has a negative or infinite mass or inertia; fix it", field=_name(body))
    moments, axes = np.linalg.eigh(tensor)
    second = moments.sum() / 2 - moments
    if body.mass <= NEGLIGIBLE:
        _set(body, 0.0, np.zeros(3))
    elif moments.max() <= 100 * NEGLIGIBLE:
        _set(body, body.mass, _ball(body.mass))
        notes.add("links with a mass but no inertia get that of a ball of water", _name(body))
    elif second.min() <= NEGLIGIBLE:
        second = np.maximum(second, max(THINNEST * moments.max(), 10 * NEGLIGIBLE))
        tensor = axes @ np.diag(second.sum() - second) @ axes.T
        if full:
            body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        else:
            body.inertia = np.diag(tensor)
        notes.add("impossible inertias are raised to the nearest possible ones", _name(body))


def _set(body: mujoco.MjsBody, mass: float, moments: Floats) -> None:
    body.explicitinertial = True
    body.mass = mass
    body.ipos = np.nan_to_num(body.ipos)
    body.fullinertia = [np.nan, 0, 0, 0, 0, 0]
    body.inertia = moments
