"""One simulation of a batch as a plain MjModel and MjData, which a user may read and edit."""

from operator import attrgetter

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from simreal_deploy.common.errors import InputError

_STATE = ("qpos", "qvel", "qfrc_applied", "xfrc_applied", "eq_active", "mocap_pos", "mocap_quat")


class Mirror:
    """Call `push` before the batch steps, and `pull` after it."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.model = batch.get_model(0)
        self.data = mujoco.MjData(self.model)
        self.pull()

    def pull(self) -> None:
        batch = self._batch
        batch.get_model(0, self.model)
        batch.get_data(0, self.data)
        mujoco.mj_forward(self.model, self.data)
        self._model_seen = {name: np.array(attrgetter(name)(self.model)) for name in MODEL_FIELDS}
        self._state_seen = {name: np.array(getattr(self.data, name)) for name in _STATE}

    def push(self) -> bool:
        """Give the simulation what was edited since `pull`. Tells whether the model was."""
        batch = self._batch
        edits = _edits(self.model, self._model_seen)
        if "opt.timestep" in edits:
            problem = "cannot change during a run; set it in the model's file"
            raise InputError(problem, field="model.opt.timestep")
        for name, values in edits.items():
            expanded = batch.expand(name)
            if name == "bvh_aabb":  # only the bodies' are the simulation's own
                values = values[: expanded.shape[1]]
            expanded[0] = values
        if edits:
            batch.set_const()
        moves = _edits(self.data, self._state_seen)
        for name, values in moves.items():
            batch.bind(name)[0] = values
        if edits or moves:
            self.pull()
        return bool(edits)


def _edits(owner: object, seen: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    now = {name: np.asarray(attrgetter(name)(owner)) for name in seen}
    return {name: now[name] for name in seen if now[name].tobytes() != seen[name].tobytes()}
