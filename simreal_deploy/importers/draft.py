"""A policy.yaml in the making: what every importer fills in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import FORMAT
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.robot.robot import Robot

Entry = dict[str, Any]


@dataclass(kw_only=True)
class Draft:
    source: str
    """The format, in words."""
    origin: Path
    """The file that errors are blamed on."""
    network: OnnxFile
    rate: float = 0.0
    joints: list[Entry] = field(default_factory=list)
    held_joints: list[Entry] = field(default_factory=list)
    command: Entry = field(default_factory=dict)
    observations: dict[str, Entry] = field(default_factory=dict)
    action: Entry = field(default_factory=dict)
    motion: Entry = field(default_factory=dict)
    inputs: dict[str, Entry] = field(default_factory=dict)
    guard: Entry = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)

    @property
    def joint_names(self) -> list[str]:
        return [joint["name"] for joint in self.joints]

    def assume(self, what: str, override: str) -> None:
        self.assumptions.append(f"{what} ({override})")

    def set_joints(
        self,
        names: Sequence[str],
        default: Sequence[float],
        kp: Sequence[float],
        kd: Sequence[float],
    ) -> None:
        if not any(kd) and len(set(kp)) == 1 and kp[0] in (0, 1):
            raise InputError(
                f"every joint has kp {kp[0]:g} and kd 0, which exporters write when the real "
                "gains live elsewhere; put training's gains in the export",
                field="gains",
            )
        keys = ("name", "default", "kp", "kd")
        rows = zip(names, default, kp, kd, strict=True)
        self.joints = [dict(zip(keys, row, strict=True)) for row in rows]

    def hold_the_rest(self, robot: Robot) -> None:
        """Hold the robot's joints that the export does not mention."""
        named = {robot.index(joint["name"]) for joint in self.joints + self.held_joints}
        for index, name in enumerate(robot.joint_names):
            if index in named:
                continue
            stated = np.array([robot.safe_kp[index], robot.safe_kd[index]])
            in_model = robot.source.gains(robot.joint_ids[index])
            kp, kd = np.where(np.isnan(stated), in_model, stated).tolist()
            if np.isnan(stated[0]) and not kp:
                problem = (
                    "is not in the export, and has no gains to hold it; set safe_kp and safe_kd"
                )
                raise InputError(problem, file=robot.path, field=f"joints.{name}")
            place = float(np.clip(0.0, *robot.joint_range[index]))
            self.held_joints.append({"name": name, "default": place, "kp": kp, "kd": kd})
            self.assume(
                f"{name} is not in the export, and is held at {place:g} with kp {kp:g}, kd {kd:g}",
                "edit held_joints in policy.yaml",
            )

    def document(self) -> Entry:
        """policy.yaml's content, but for the checksums."""
        network: Entry = {"file": "policy.onnx", "output": self.network.action_output}
        return pruned(
            format=FORMAT,
            source=self.source,
            rate=float(f"{self.rate:.12g}"),
            joints=self.joints,
            held_joints=self.held_joints,
            command=self.command,
            observations=self.observations,
            action=self.action,
            motion=self.motion,
            inputs=self.inputs,
            guard=self.guard,
            network=pruned(**network, state=self.network.state),
        )


def pruned(**entries: Any) -> Entry:
    """The entries that say something: a policy.yaml leaves defaults out."""
    return {key: value for key, value in entries.items() if value not in (None, [], {})}


def compact(values: Any, default: Any = None, names: Sequence[str] = ()) -> Any:
    """Per-column values as a person would write them: none, one, a table by name, or a list."""
    if not isinstance(values, list):
        return None if values == default else values
    if all(value == values[0] for value in values):
        return None if not values or values[0] == default else values[0]
    return dict(zip(names, values, strict=True)) if len(names) == len(values) else values


def gait_clock(period: float, start: int, standstill: float) -> Entry:
    """The (sin, cos) clock of Unitree's tasks, which may read zero below some command."""
    rule = {"below": standstill, "value": 0.0} if standstill > 0 else None
    return pruned(term="clock", period=period, start=start or None, standstill=rule)
