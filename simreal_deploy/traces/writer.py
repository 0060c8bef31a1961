"""Logs policy ticks in a training simulator. It needs only numpy: copy it beside your script."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

_JOINT_SIGNALS: tuple[str, ...] = ("joint_pos", "joint_vel", "joint_torque", "joint_temperature")
_JOINT_SIGNALS += ("target_pos", "target_vel")
_SIZES = {"base_quat": 4, "base_ang_vel": 3, "base_lin_vel": 3, "base_lin_acc": 3, "base_pos": 3}


def _copy(value: Any) -> Any:
    if hasattr(value, "detach"):  # a torch tensor, perhaps on a GPU
        value = value.detach().cpu().numpy()
    return np.array(value)


def _image(key: str, value: Any) -> Any:
    array = _copy(value)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"{key}: has shape {array.shape}; pass one environment's, such as value[0]"
        )
    return array if array.dtype.kind in "iu" else array.astype(np.float32)


def _row(key: str, value: Any, *sizes: int) -> Any:
    """A flat copy, of one of these sizes if any are given."""
    array = _copy(value).astype(np.float64)
    if sum(size > 1 for size in array.shape) > 1:
        remedy = "pass one environment's values as a flat row, such as value[0].reshape(-1)"
        raise ValueError(f"{key}: has shape {array.shape}; {remedy}")
    if sizes and array.size not in sizes:
        raise ValueError(f"{key}: has {array.size} values; pass {sizes[0]}")
    return array.reshape(-1)


class TraceWriter:
    """Call `add` at each policy tick of one episode, from its reset on, and then `save`.

    `period` is in s. Gains and joint signals are in the order of `joint_names`, which may be any.
    `encoders` are the files of networks that run ahead of the policy. Their inputs then follow the
    policy's in `observation`.
    """

    def __init__(
        self, joint_names: list[str], period: float, kp: Any, kd: Any, encoders: Any = ()
    ) -> None:
        self._encoders = [str(file) for file in encoders]
        self._names = list(joint_names)
        self._period = period
        count = len(self._names)
        self._sizes = {**dict.fromkeys(_JOINT_SIGNALS, count), **_SIZES}
        self._gains = {
            key: np.broadcast_to(_row(key, value, count, 1), count)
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
        images: dict[str, Any] | None = None,
        frames: dict[str, Any] | None = None,
        **signals: Any,
    ) -> None:
        """The state that the policy saw, its input and raw output, and the targets that it set.

        `signals` may be `command`, `target_vel`, `joint_torque`, `joint_temperature`, `base_pos`,
        `base_quat` (w x y z), `base_ang_vel`, `base_lin_vel` and `base_lin_acc` (IMU frame).
        `images` are the cameras' whole frames by name, and `frames` the same after their steps.
        """
        for key in signals:
            if key != "command" and key not in self._sizes:
                known = ", ".join(["command", *self._sizes])
                raise ValueError(f"{key}: is none of {known}; pass anything else in `inputs`")
        signals.update(joint_pos=joint_pos, joint_vel=joint_vel, target_pos=target_pos)
        signals.update(observation=observation, action=action)
        signals.update({f"input.{name}": value for name, value in (inputs or {}).items()})
        tick = {}
        for key, value in signals.items():
            tick[key] = _row(key, value, *([self._sizes[key]] if key in self._sizes else []))
        for prefix, given in (("input", images), ("frame", frames)):
            for name, value in (given or {}).items():
                tick[f"{prefix}.{name}"] = _image(name, value)
        first = self._ticks[0] if self._ticks else tick
        for key in {*first, *tick}:
            if key not in first or key not in tick or first[key].size != tick[key].size:
                raise ValueError(f"{key}: give it at every tick, with the same size")
        self._ticks.append(tick)

    def save(self, path: str | Path) -> None:
        """To a new file, which appears only when it is whole."""
        if not self._ticks:
            raise ValueError("there are no ticks; call add first")
        arrays: dict[str, Any] = {
            key: np.array([tick[key] for tick in self._ticks]) for key in self._ticks[0]
        }
        arrays.update(self._gains, joint_names=np.array(self._names))
        if self._encoders:
            arrays["encoders"] = np.array(self._encoders)
        with tempfile.TemporaryDirectory(".partial", ".trace-", Path(path).parent) as folder:
            with Path(folder, "draft").open("xb") as file:
                np.savez_compressed(file, time=self._period * np.arange(len(self._ticks)), **arrays)
                file.flush()
                os.fsync(file.fileno())
            try:
                os.link(file.name, path)  # unlike a rename, it replaces nothing
            except OSError:  # not every file system has hard links
                Path(path).touch(exist_ok=False)
                Path(file.name).replace(path)
