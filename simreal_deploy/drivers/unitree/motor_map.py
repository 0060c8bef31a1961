"""Which of the vendor's motor slots each of a model's joints is in."""

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices, frozen
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.variants import VARIANTS, Variant
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.wiring import Wiring, require_transmissions


class MotorMap:
    """By name, and never by the order of a model's actuators, which is seldom the vendor's."""

    def __init__(self, robot: Robot, variant: Variant) -> None:
        self.variant = variant
        found = _by_name(robot, variant)
        if robot.file.motor_order:
            found = _as_stated(robot, variant, found)
        if lacking := [name for name in robot.joint_names if name not in found]:
            raise InputError(
                f"the {variant.title} has no motor called {listed(lacking)}; check "
                "drivers.unitree.variant, list each joint at its motor's index here, "
                "or name joints that have no motor, such as fingers, in freeze_if_present",
                file=robot.path,
                field="motor_order",
            )
        slots = [found[name] for name in robot.joint_names]
        self.slots: Indices = frozen(np.array(slots, np.intp))
        """(joints,)"""
        self.spare: Indices = frozen(np.setdiff1d(variant.slots, slots).astype(np.intp))
        """The slots of the motors that the model lacks."""
        self.names = {slot: motor.name for slot, motor in enumerate(variant.motors) if motor}
        """By slot; the model's, where it has one."""
        self.names.update(zip(slots, robot.joint_names, strict=True))
        require_transmissions(robot)
        wiring = Wiring(robot)
        count = len(variant.motors)
        self._zero = np.zeros(count)
        self._scale = np.ones(count)
        self._zero[slots] = wiring.zero
        self._scale[slots] = wiring.direction / wiring.ratio

    def motion(self, state: Message) -> tuple[Floats, Floats]:
        """(slots,) positions and velocities, with the model's zeros and directions."""
        motors = state["motor_state"][: self._zero.size]
        return self._scale * (motors["q"] - self._zero), self._scale * motors["dq"]

    def listed(self, slots: Indices) -> str:
        return listed(self.names.get(slot, f"slot {slot}") for slot in slots.tolist())


def vendor_order(robot: Robot) -> list[str | None] | None:
    """The joint in each slot, if the robot file says which of Unitree's robots it is."""
    variant = VARIANTS.get(str(robot.file.drivers.get("unitree", {}).get("variant")))
    if variant is None:
        return None
    names = {slot: name for name, slot in _by_name(robot, variant).items()}
    return [names.get(slot) for slot in range(len(variant.motors))]


def _by_name(robot: Robot, variant: Variant) -> dict[str, int]:
    found: dict[str, int] = {}
    for slot, motor in enumerate(variant.motors):
        spellings = (f"{motor.name}_joint", motor.name) if motor else ()
        names = [robot.file.aliases.get(name, name) for name in spellings]
        for name in [name for name in names if name in robot.joint_names][:1]:
            if found.setdefault(name, slot) != slot:
                problem = f"makes {name} both motor {found[name]} and motor {slot}; keep one"
                raise InputError(problem, file=robot.path, field="aliases")
    return found


def _as_stated(robot: Robot, variant: Variant, by_name: dict[str, int]) -> dict[str, int]:
    found = {name: slot for slot, name in enumerate(robot.motor_order) if name is not None}
    for name, slot in found.items():
        if slot not in variant.slots:
            problem = (
                f"has {name} at {slot}, where the {variant.title} has no motor; put null there"
            )
        elif by_name.get(name, slot) != slot:
            problem = (
                f"has {name} at {slot}, but on the {variant.title} that joint is motor "
                f"{by_name[name]}; correct the list, or remove it"
            )
        else:
            continue
        raise InputError(problem, file=robot.path, field="motor_order")
    return found
