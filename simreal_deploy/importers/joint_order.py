"""Which joint is which, where an export has numbers or patterns in place of names."""

import contextlib
from collections.abc import Mapping, Sequence

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import repeated
from simreal_deploy.drivers.unitree.motor_map import vendor_order
from simreal_deploy.drivers.unitree.variants import VARIANTS
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.jaws import jaws_of
from simreal_deploy.importers.rerooting import joints_above
from simreal_deploy.robot.robot import Robot

MAX_MOTORS = 1000


def isaac_lab_order(
    robot: Robot, spelling: Mapping[str, str] | None = None, root: str | None = None
) -> list[str]:
    """Breadth first from training's root, each link's children by joint name, fixed joints ignored.

    `spelling` has training's name for each joint that it had; the others count as fixed. The rule
    is inferred from known robots, and a USD file may differ from it.
    """
    model = robot.source.model
    known = [*robot.joint_names, *jaws_of(robot)] if spelling else robot.joint_names
    had = [name for name in known if spelling is None or name in spelling]
    names = {int(model.joint(name).dofadr[0]): name for name in had}

    trunk = [name for name in (joints_above(robot, root) if root else []) if name in names.values()]

    def lineage(dof: int) -> list[str]:
        above = [] if dof < 0 else lineage(int(model.dof_parentid[dof]))
        return [*above, names[dof]] if dof in names else above

    def route(dof: int) -> list[str]:
        """The joints from training's root to this one: up the model's tree, and then down."""
        own = lineage(dof)
        up = [name for name in reversed(trunk) if name not in own[:-1]]
        down = [name for name in own if name not in trunk]
        return [(spelling or {}).get(name, name) for name in up + down]

    return [names[dof] for dof in sorted(names, key=lambda dof: (len(route(dof)), route(dof)))]


def given_order(
    draft: Draft, robot: Robot, count: int | None = None, spelling: Mapping[str, str] | None = None
) -> list[str] | None:
    """The joints that `--joint-order` lists, by the robot's names."""
    if (text := draft.overrides.take("joint_order")) is None:
        return None
    own = {theirs: name for name, theirs in (spelling or {}).items()}
    with located(field="--joint-order"):
        if text in ("isaac", "model"):
            isaac = isaac_lab_order(robot, spelling, draft.overrides.root)
            names = isaac if text == "isaac" else robot.joint_names
            names = [name for name in names if spelling is None or name in spelling]
        else:
            words = text.replace(",", " ").split()
            names = [robot.joint_names[robot.index(own.get(word, word))] for word in words]
        if twice := repeated(names):
            raise InputError(f"lists {twice!r} twice; keep one")
        if not names or count not in (None, len(names)):
            wanted = f"the policy's {count} joints" if count else "the policy's joints"
            raise InputError(f"gives {len(names)} joints; list {wanted}, separated by commas")
    return names


def motor_joints(motors: Sequence[int], robot: Robot) -> list[str]:
    """The joints at these indices of the vendor's motor array."""
    return _at(motors, _stated_order(robot) or robot.motor_order, robot)


def _at(motors: Sequence[int], order: Sequence[str | None], robot: Robot) -> list[str]:
    if twice := repeated(map(str, motors)):
        raise InputError(f"lists motor {twice} twice; keep one")
    if missing := [motor for motor in motors if not 0 <= motor < len(order) or not order[motor]]:
        raise InputError(f"the robot has no motor {missing[0]}; {_remedy(robot)}")
    return [str(order[motor]) for motor in motors]


def policy_joints(draft: Draft, motors: Sequence[int], robot: Robot) -> list[str]:
    """As `motor_joints`, for a policy's whole list, whose order can be checked."""
    return _at(motors, motor_order(draft, motors, robot), robot)


def motor_order(draft: Draft, motors: Sequence[int], robot: Robot) -> Sequence[str | None]:
    """The joint at each of the vendor's indices, given those that a policy lists."""
    if stated := _stated_order(robot):
        return stated
    for rule, order in _likely_orders(motors, robot).items():
        with contextlib.suppress(InputError):
            if _is_a_trainers_order(_at(motors, order, robot), robot, draft.overrides.root):
                draft.assume(rule, "--joint-order, or motor_order in the robot file")
                return order
    raise InputError(
        f"by the model's actuators, the policy's joints would be "
        f"{', '.join(motor_joints(motors, robot)[:4])}, ..., which is neither Isaac Lab's order "
        f"nor the model's; {_remedy(robot)}"
    )


def _likely_orders(motors: Sequence[int], robot: Robot) -> dict[str, Sequence[str | None]]:
    """By the assumption that each one takes, the likeliest first."""
    orders: dict[str, Sequence[str | None]] = {}
    own = {name.removesuffix("_joint"): name for name in robot.joint_names}
    named = {
        variant.title: [own.get(motor.name) if motor else None for motor in variant.motors]
        for variant in VARIANTS.values()
    }
    # The G1 and the H1-2 share most names, so the robot has to have nearly all of one's motors.
    title = max(named, key=lambda title: 2 * len(set(named[title]) - {None}) - len(named[title]))
    if len(set(named[title]) - {None}) >= len(motors):
        orders[f"the motors are numbered as on the {title}, by their names"] = named[title]
    orders["the vendor numbers the motors as the model does its actuators"] = robot.motor_order
    if len(motors) == len(robot.motor_order):
        slots = dict(zip(sorted(motors), robot.motor_order, strict=True))
        rule = "the motors are in the order of the model's actuators, with gaps in their numbers"
        orders[rule] = [slots.get(slot) for slot in range(min(max(motors), MAX_MOTORS) + 1)]
    return orders


def _is_a_trainers_order(names: list[str], robot: Robot, root: str | None) -> bool:
    """Trainers order joints in one of two ways. Any other result means swapped legs."""
    alone = isaac_lab_order(robot, dict(zip(names, names, strict=True)), root)
    orders = (robot.joint_names, isaac_lab_order(robot, None, root), alone)
    return names in ([name for name in each if name in names] for each in orders)


def _stated_order(robot: Robot) -> list[str | None] | None:
    return robot.file.motor_order or vendor_order(robot)


def _remedy(robot: Robot) -> str:
    return (
        f"list the joint at each of the vendor's motor indices as motor_order in {robot.path}, "
        "or the policy's joints as --joint-order"
    )
