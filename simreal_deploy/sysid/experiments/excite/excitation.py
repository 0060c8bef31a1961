"""Targets to play about an operating point, and the bundle that plays them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.output import new_folder
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.policy.bundle import CONTRACT_FILE, checksum
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.signals import SIGNALS, faded
from simreal_deploy.sysid.experiments.excite.stance import OperatingPoint

_NETWORK = "policy.onnx"
_MOTION = "motion.npz"


class ExcitationPart(NamedTuple):
    name: str
    offsets: Floats
    """(ticks, joints) rad or m from the centre; zero at either end."""


@dataclass(frozen=True)
class Excitation:
    stance: OperatingPoint
    rate: float
    """Ticks a second."""
    parts: tuple[ExcitationPart, ...]

    @classmethod
    def design(cls, robot: Robot, settings: ExcitationSettings) -> "Excitation":
        """Size the signals by a linear model of each joint. A rehearsal has to confirm them."""
        stance = OperatingPoint.of(robot, settings)
        random = np.random.default_rng(settings.seed)
        times = np.arange(round(settings.signal_time * settings.rate)) / settings.rate
        parts = tuple(
            ExcitationPart(
                name, faded(SIGNALS[name](times, stance, settings, random), settings.rate)
            )
            for name in settings.signals
        )
        return cls(stance, settings.rate, parts)

    @property
    def targets(self) -> Floats:
        """(ticks, joints) rad or m."""
        return np.asarray(self.stance.centre + np.vstack([part.offsets for part in self.parts]))

    @property
    def duration(self) -> float:
        return sum(len(part.offsets) for part in self.parts) / self.rate

    def scaled(self, scales: Floats) -> "Excitation":
        """`scales` is (parts, joints)."""
        pairs = zip(self.parts, scales, strict=True)
        return replace(
            self, parts=tuple(ExcitationPart(name, own * by) for (name, own), by in pairs)
        )

    def write(self, path: Path) -> None:
        """Write a bundle whose network adds nothing to its motion, which ends in a stop."""
        names = self.stance.robot.joint_names
        with new_folder(path) as folder:
            (folder / _NETWORK).write_bytes(_idle_network(len(names)))
            np.savez(folder / _MOTION, fps=self.rate, joint_names=names, joint_pos=self.targets)
            sums = {name: checksum(folder / name) for name in (_NETWORK, _MOTION)}
            text = policy_text({**self._contract(), "sha256": sums}, self.stance.assumptions)
            (folder / CONTRACT_FILE).write_text(text, encoding="utf-8")

    def _contract(self) -> dict[str, Any]:
        stance = self.stance
        robot = self.stance.robot
        rows = np.transpose([stance.centre, stance.kp, stance.kd]).tolist()
        return {
            "format": 1,
            "source": f"an excitation: {', '.join(part.name for part in self.parts)}",
            "rate": float(self.rate),
            "joints": [
                {"name": name, "default": centre, "kp": kp, "kd": kd}
                for name, (centre, kp, kd) in zip(robot.joint_names, rows, strict=True)
            ],
            "observations": {"obs": {"terms": [{"term": "motion_phase"}]}},
            "action": {"groups": [{"type": "residual"}]},
            "motion": {"file": _MOTION, "at_end": "stop"},
            "guard": {"hanging": robot.floating},
        }


def _idle_network(joints: int) -> bytes:
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["obs", "zeros"], ["actions"])],
        "excitation",
        [helper.make_tensor_value_info("obs", TensorProto.FLOAT, [1, 1])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, joints])],
        [numpy_helper.from_array(np.zeros((1, joints), np.float32), "zeros")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return bytes(model.SerializeToString())
