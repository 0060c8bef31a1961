"""The orders that a fork's policy and lists may have, where its config does not settle them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from simreal_deploy.drivers.unitree.motor_map import vendor_order
from simreal_deploy.importers.families.joints import own_name, table_values
from simreal_deploy.importers.families.settings import Settings
from simreal_deploy.importers.joint_order import isaac_lab_order
from simreal_deploy.robot.robot import POSE_SLACK, Robot

Order = list[str]
_SIDE = re.compile(r"left|right|(?<![a-z])([fhr]?)[lr](?![a-z])|(?<![a-z])[lr]([fh])(?![a-z])")
_LEG = re.compile("hip|knee|ankle|thigh|calf|leg|toe|foot|abad", re.IGNORECASE)


class JointOrders:
    def __init__(
        self, settings: Settings, robot: Robot, count: int, root: str | None = None
    ) -> None:
        """`count` is the number of actions, and `root` the body that training took for the base."""
        self._root = root
        self._settings = settings
        self._robot = robot
        self._count = count
        self._named = [own_name(robot, name) or "" for name in settings.joint_names or ()]
        slots = robot.file.motor_order or vendor_order(robot) or robot.motor_order
        self._slots = [name or "" for name in slots]

    def guesses(self, given: Order | None) -> list[tuple[str, dict[str, Any]]]:
        """Each order of the policy, in words and as settings; the likeliest first."""
        found: list[tuple[bool, str, dict[str, Any]]] = []
        stated = [("--joint-order", given)] if given else list(self._stated())
        for source, order in stated + ([] if given else list(self._unstated())):
            whole = all(order) and len(set(order)) == len(order) == self._count
            new = all(order != each["policy_joints"] for *_, each in found)
            if whole and new and (guess := self._guess(order)):
                apart = [name for name in guess["joint_names"] if name in order] != order
                found.append((apart and (source, order) not in stated, source, guess))
        return [(source, guess) for _, source, guess in sorted(found, key=lambda each: each[0])]

    def _standard(self, joints: Iterable[str]) -> dict[str, Order]:
        """The ways in which simulators and vendors order these joints."""
        robot = self._robot
        chosen = {name: name for name in joints}
        orders = {
            "the robot's model": robot.joint_names,
            "Isaac Lab": isaac_lab_order(robot, chosen, self._root),
            "Isaac Gym": sorted(robot.joint_names, key=self._lineage),
            "the vendor's motors": self._slots,
        }
        return {key: [name for name in order if name in chosen] for key, order in orders.items()}

    def _lineage(self, name: str) -> list[str]:
        """The joints from the root to this one. Sorting by it is depth first, siblings by name."""
        robot = self._robot
        model = robot.source.model
        names = dict(
            zip(model.jnt_dofadr[robot.joint_ids].tolist(), robot.joint_names, strict=True)
        )
        dof = int(model.jnt_dofadr[robot.joint_ids[robot.index(name)]])
        chain: list[str] = []
        while dof >= 0:
            chain[:0] = [names[dof]] if dof in names else []
            dof = int(model.dof_parentid[dof])
        return chain

    def _stated(self) -> Iterator[tuple[str, Order]]:
        settings = self._settings
        chosen = settings.policy_joints
        if isinstance(chosen, list) and isinstance(chosen[0], str):
            yield "the config's names", [own_name(self._robot, name) or "" for name in chosen]
        elif isinstance(chosen, list):
            yield "the config's indices", _picked(self._named or self._robot.joint_names, chosen)
        if motors := settings.motors:
            # A map's name seldom tells its direction. The reading that gives a usual order wins.
            bases = (self._named, self._slots, self._robot.joint_names)
            maps = (motors, np.argsort(motors).tolist())
            orders = [_picked(base, each) for each in maps for base in bases]
            usual = [each for each in orders if each in self._standard(filter(None, each)).values()]
            yield from (("the config's index map", each) for each in usual or orders[:2])
        yield "the config's names", self._named

    def _unstated(self) -> Iterator[tuple[str, Order]]:
        robot = self._robot
        names = robot.joint_names
        count = self._count
        pose = self._settings.default_pose
        sets = [
            list(filter(None, self._named)),
            list(table_values(pose, robot)) if isinstance(pose, dict) else [],
            [name for name in names if _LEG.search(name)],
            names[:count],
            names[-count:],
        ]
        for joints in sets:
            if len(joints) == count:
                yield from self._standard(joints).items()

    def _guess(self, order: Order) -> dict[str, Any] | None:
        """Settings that name every joint; None if a list fits no order."""
        guess: dict[str, Any] = {"policy_joints": order, "motors": None}
        names = self._named if set(order) <= set(self._named) else order
        for setting in ("kd", "kp", "default_pose"):
            values = getattr(self._settings, setting)
            if isinstance(values, list):
                if not (readings := self._readings(len(values), order)):
                    return None
                pose = setting == "default_pose"
                names = min(readings, key=lambda each: self._oddities(each, values, pose=pose))
                guess[setting] = {n: each for n, each in zip(names, values, strict=True) if n}
        guess["joint_names"] = [name or f"entry {place}" for place, name in enumerate(names)]
        return guess

    def _readings(self, length: int, order: Order) -> list[Order]:
        """The orders that a list of this length may have, with "" for a joint that is not here."""
        own = list(self._standard(order).values())
        options = [self._named, order, *own, *self._standard(self._robot.joint_names).values()]
        fitting = [each for each in options if len(each) == length]
        if length > len(order):
            rest = [""] * (length - len(order))
            fitting += [self._slots[:length], own[0] + rest, rest + own[0]]
        return [each for each in fitting if len(each) == length and set(order) <= set(each)]

    def _oddities(self, names: Order, values: Sequence[float], *, pose: bool) -> int:
        """Counts values that differ between left and right, and positions outside their range."""
        robot = self._robot
        sizes: dict[str, set[float]] = {}
        outside = 0
        for name, value in zip(names, values, strict=True):
            if name:
                sizes.setdefault(_SIDE.sub(r"\1\2", name.lower()), set()).add(abs(value))
                low, high = robot.joint_range[robot.index(name)]
                outside += pose and not low - POSE_SLACK <= value <= high + POSE_SLACK
        return outside + sum(len(each) - 1 for each in sizes.values())


def _picked(names: Order, indices: Sequence[int]) -> Order:
    return [names[index] if 0 <= index < len(names) else "" for index in indices]
