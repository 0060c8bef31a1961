"""The estimator's context window: each robot's last steps, and the network that reads them."""

from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.memory_limit import require_bounded
from simreal_deploy.policy.session import open_session
from simreal_deploy.sysid.in_context.estimator_file import AGAIN
from simreal_deploy.sysid.in_context.features import step_size

LENGTH = 12  # steps
INPUT = "steps"
OUTPUT = "guesses"


class ContextWindow:
    """The network maps (robots, LENGTH, parameters + features) to (robots, LENGTH, parameters).

    A row of its input is the estimate that the twin simulated, followed by that step's features.
    Estimates are fractions of their ranges.
    """

    def __init__(self, path: Path, joints: int, parameters: int, data: bytes | None = None) -> None:
        require_bounded(path, data)
        self._session = open_session(path, data=data)
        self._shape = [LENGTH, parameters + step_size(joints)]
        found = [
            [(each.name, each.shape[1:]) for each in tensors]
            for tensors in (self._session.get_inputs(), self._session.get_outputs())
        ]
        if found != [[(INPUT, self._shape)], [(OUTPUT, [LENGTH, parameters])]]:
            problem = f"is no estimator of {parameters} parameters for {joints} joints; {AGAIN}"
            raise InputError(problem, file=path)
        self.clear(1)

    def clear(self, count: int) -> None:
        self._rows = np.zeros((count, *self._shape), np.float32)
        self._filled = np.zeros(count, int)

    def propose(self, estimates: Floats, step: Floats, kept: Flags) -> Floats:
        """Append a step of (robots, features), and return the next (robots, parameters) estimates.

        A robot whose step is not `kept` keeps its estimate and its window.
        """
        full = kept & (self._filled == LENGTH)
        ids = np.flatnonzero(kept)
        self._rows[full] = np.roll(self._rows[full], -1, axis=1)
        self._filled += kept & ~full
        self._rows[ids, self._filled[ids] - 1] = np.hstack([estimates, step])[ids]
        # The network is causal, so the rows that are still empty have no effect.
        outputs = self._session.run([OUTPUT], {INPUT: self._rows})[0]
        proposed = outputs[np.arange(len(kept)), self._filled - 1]
        return np.where(kept[:, None] & np.isfinite(proposed), proposed.clip(0.0, 1.0), estimates)
