"""The joints of a deploy.yaml, which has the vendor's motor indices in place of their names."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.holding import hold_as_exported
from simreal_deploy.importers.isaac_lab.config import is_stock, short_name
from simreal_deploy.importers.joint_order import given_order, motor_order, policy_joints
from simreal_deploy.importers.onnx_metadata import Metadata
from simreal_deploy.robot.robot import Robot


class Training(NamedTuple):
    """What the run's env.yaml adds, where that was kept."""

    motors: list[str]
    """The joint at each of the vendor's indices."""
    functions: dict[str, str]
    """The framework's own function behind each label that has one."""

    @classmethod
    def beside(cls, deploy: Path, export: Export) -> "Training":
        with contextlib.suppress(InputError, LookupError, TypeError, AttributeError):
            if path := export.beside(deploy, "env.yaml"):
                env = export.document(path)
                motors = env["scene"]["robot"].get("joint_sdk_names") or ()
                terms = env["observations"]["policy"].items()
                paths = {label: term["func"] for label, term in terms if isinstance(term, dict)}
                stock = {label: short_name(each) for label, each in paths.items() if is_stock(each)}
                return cls([str(name) for name in motors], stock)
        return cls([], {})


def read_joints(
    draft: Draft,
    motors: list[int],
    pose: list[float],
    gains: dict[str, list[float]],
    training: Training,
    robot: Robot,
) -> None:
    """`motors` and `pose` are in the policy's order. `gains` has kp and then kd, by their keys."""
    metadata = Metadata(draft.network.metadata)
    order: Sequence[str | None] = ()
    names = given_order(draft, robot, len(motors))
    if names is None and len(metadata.joint_names) == len(motors) > 1:
        names = metadata.joint_names
    if names is None and max(motors) < len(training.motors):
        listed = [training.motors[motor] for motor in motors]
        if set(listed) <= {*robot.joint_names, *robot.file.aliases}:
            names, order = listed, training.motors
    if names is None:
        with located(field="joint_ids_map"):
            names = policy_joints(draft, motors, robot)
            order = motor_order(draft, motors, robot)
    kp, kd = (_by_joint(draft, key, values, motors, names) for key, values in gains.items())
    draft.set_joints(names, pose, kp, kd)

    pairs = metadata.gains(metadata.joint_names)
    if all(len(values) > max(motors) for values in gains.values()):
        rows = zip(order, *gains.values(), strict=False)
        pairs |= {name: (kp, kd) for name, kp, kd in rows if name and kp}
    hold_as_exported(draft, robot, pairs)


def _by_joint(
    draft: Draft, key: str, gains: list[float], motors: list[int], names: list[str]
) -> list[float]:
    """A list has a gain for each motor or, where the motors' numbers have gaps, for each joint."""
    if len(gains) > max(motors):
        return [gains[motor] for motor in motors]
    if len(gains) != len(motors):
        problem = (
            f"has {len(gains)} values; give one for each of the {max(motors) + 1} motors, or for "
            f"each of the policy's {len(motors)} joints"
        )
        raise InputError(problem, field=key)
    ranked = [gains[sorted(motors).index(motor)] for motor in motors]
    if _mirrored(ranked, names) > _mirrored(gains, names):
        draft.assume("the gains are listed by motor, without the gaps in their numbers", "--gains")
        return ranked
    draft.assume("the gains are listed by the policy's joints, and not by motor", "--gains")
    return gains


def _mirrored(gains: list[float], names: list[str]) -> int:
    """How many joints on the left have the gain of their twin on the right."""
    by_name = dict(zip(names, gains, strict=True))
    twins = {
        name: re.sub(r"(?<=^[FRH])L(?=_)", "R", name.replace("left", "right")) for name in names
    }
    return sum(twin != name and by_name.get(twin) == by_name[name] for name, twin in twins.items())
