"""A world's friction of contacts: against sliding, twisting and rolling."""

from typing import NamedTuple

import mujoco
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Indices
from simreal_deploy.sim.draw import Draw


class Friction(NamedTuple):
    """Where MuJoCo keeps one kind of friction."""

    geom_column: int
    pair_columns: slice
    condim: int
    """The least dimension of a contact in which it acts."""


FRICTIONS = {
    "ground_friction": Friction(0, slice(0, 2), 3),
    "ground_torsional_friction": Friction(1, slice(2, 3), 4),
    "ground_rolling_friction": Friction(2, slice(3, 5), 6),
}


def widen_contacts(spec: mujoco.MjSpec, stated: list[str]) -> None:
    """Give contacts the dimensions that these keys need. Frictionless shapes stay as they are."""
    condim = max((FRICTIONS[key].condim for key in stated), default=0)
    for each in (*spec.geoms, *spec.pairs):
        if not 1 < each.condim < condim:
            continue
        for friction in FRICTIONS.values():
            if each.condim < friction.condim:  # the model's value had no effect, and gets none
                is_pair = isinstance(each, mujoco.MjsPair)
                each.friction[friction.pair_columns if is_pair else friction.geom_column] = 0.0
        each.condim = condim


def apply_friction(batch: Batch, draw: Draw, ids: Indices) -> None:
    """MuJoCo mixes the values of two geoms, so both have to be given the ground's."""
    for key, friction in FRICTIONS.items():
        if draw.states(key):
            values = draw[key][ids, None]
            batch.expand("geom_friction")[ids, :, friction.geom_column] = values
            if batch.model.npair:
                batch.expand("pair_friction")[ids, :, friction.pair_columns] = values[..., None]


def friction_of(model: mujoco.MjModel, key: str) -> float:
    """The highest that acts on any of the model's geoms."""
    friction = FRICTIONS[key]
    acting = model.geom_condim >= friction.condim
    return float(model.geom_friction[acting, friction.geom_column].max(initial=0.0))
