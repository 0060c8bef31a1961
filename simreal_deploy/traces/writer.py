"""Logs policy ticks in a training simulator. It needs only numpy: copy it beside your script."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np


def _row(value: Any) -> Any:
    if hasattr(value, "detach"):  # a torch tensor, perhaps on a GPU
        value = value.detach().cpu().numpy()
    array = np.array(value, dtype=np.float64)
    if sum(size > 1 for size in array.shape) > 1:
        raise ValueError(f"has shape {array.shape}; pass one environment's row, such as value[0]")
    return array.reshape(-1)


class TraceWriter:
    """Call `add` at each policy tick of one episode, from its reset on, and then `save`.

    `kp`, `kd` and every joint signal are in the order of `joint_names`, which may be any.
    """

    def __init__(self, joint_names: list[str], period: float, kp: Any, kd: Any) -> None:
        self._names, self._period = list(joint_names), period
        self._gains = {
            key: np.broadcast_to(_row(value), len(self._names))
            for key, value in (("kp", kp), ("kd", kd))
        }
        self._ticks: list[dict[str, Any]] = []

    def add(
        self,
        *,
        joint_pos: Any,
        joint_vel: Any,
        observation: Any,
        action: Any,
        target_pos: Any,
        inputs: dict[str, Any] | None = None,
        **signals: Any,
    ) -> None:
        """The state that the policy saw, its input and raw output, and the targets that it set.

        `signals` may be `command`, `target_vel`, `joint_torque`, `base_quat` (w x y z),
        `base_ang_vel`, `base_lin_vel` and `base_lin_acc` (in the IMU's frame), and `base_pos`.
        """
        signals.update(joint_pos=joint_pos, joint_vel=joint_vel, target_pos=target_pos)
        signals.update(observation=observation, action=action)
        signals.update({f"input.{name}": value for name, value in (inputs or {}).items()})
        tick = {}
        for key, value in signals.items():
            try:
                tick[key] = _row(value)
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        first = self._ticks[0] if self._ticks else tick
        for key in {*first, *tick}:
            if key not in first or key not in tick or first[key].size != tick[key].size:
                raise ValueError(f"{key}: give it at every tick, with the same size")
        self._ticks.append(tick)

    def save(self, path: str | Path) -> None:
        """To a new file."""
        if not self._ticks:
            raise ValueError("there are no ticks; call add first")
        arrays: dict[str, Any] = {
            key: np.array([tick[key] for tick in self._ticks]) for key in self._ticks[0]
        }
        arrays.update(self._gains, joint_names=np.array(self._names))
        with Path(path).open("xb") as file:
            np.savez_compressed(file, time=self._period * np.arange(len(self._ticks)), **arrays)
