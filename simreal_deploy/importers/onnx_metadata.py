"""The metadata that mjlab and BeyondMimic write into an ONNX file."""

import math
from typing import Any

from simreal_deploy.common.errors import InputError

SCALES = "observation_terms_scale"


class Metadata:
    """Lists are separated by commas, and the lists inside them by semicolons."""

    def __init__(self, entries: dict[str, str]) -> None:
        self._entries = entries

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def names(self, key: str) -> list[str]:
        if key not in self._entries:
            raise InputError("is missing from the metadata; export the policy again", field=key)
        return [name.strip() for name in self._entries[key].split(",") if name.strip()]

    def numbers(self, key: str, count: int, default: Any = None) -> list[Any]:
        """`count` entries, each a number or a list of them. A single entry stands for all."""
        if key not in self._entries and default is not None:
            return [default] * count
        try:
            rows = [[float(word) for word in entry.split(";")] for entry in self.names(key)]
        except ValueError as error:
            raise InputError(f"{error}; export the policy again", field=key) from None
        if any(math.isnan(value) for row in rows for value in row):
            raise InputError("holds a NaN; export the policy again", field=key)
        if len(rows) not in (1, count):
            problem = (
                f"has {len(rows)} values, not {count}; is this the robot that it was trained on?"
            )
            raise InputError(problem, field=key)
        return [row if len(row) > 1 else row[0] for row in rows] * (count // len(rows))

    @property
    def joint_names(self) -> list[str]:
        """Every joint of training's robot, with a motor or without; none if they are unstated."""
        return self.names("joint_names") if "joint_names" in self else []

    def by_joint(self, key: str, joints: list[str]) -> dict[str, float]:
        """Empty unless the key has exactly one number for each of these joints."""
        if key not in self or len(self.names(key)) != len(joints) or ";" in self._entries[key]:
            return {}
        return dict(zip(joints, self.numbers(key, len(joints)), strict=True))

    def gains(self, motors: list[str]) -> dict[str, tuple[float, float]]:
        """kp and kd by joint. A torque motor reads 1 and 0, which says nothing of its gains."""
        kp, kd = (self.by_joint(key, motors) for key in ("joint_stiffness", "joint_damping"))
        pairs = {name: (kp[name], kd[name]) for name in kp if name in kd}
        return {name: pair for name, pair in pairs.items() if pair not in ((1, 0), (0, 0))}

    @property
    def history_key(self) -> str:
        beyond_mimic = "observation_history_lengths"
        return beyond_mimic if beyond_mimic in self else "observation_terms_history_length"
