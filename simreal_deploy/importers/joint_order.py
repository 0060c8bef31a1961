"""Which joint is which, where an export has numbers or patterns in place of names."""

from collections.abc import Mapping, Sequence

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import repeated
from simreal_deploy.drivers.unitree.motor_map import vendor_order
from simreal_deploy.importers.draft import Draft
from simreal_deploy.robot.robot import Robot


def isaac_lab_order(robot: Robot, spelling: Mapping[str, str] | None = None) -> list[str]:
    """Breadth first from the root, each link's children by joint name, fixed joints ignored.

    `spelling` has training's name for each joint that it had; the others count as fixed. The rule
    is inferred from known robots, and a USD file may differ from it.
    """
    model = robot.source.model
    names = dict(zip(model.jnt_dofadr[robot.joint_ids].tolist(), robot.joint_names, strict=True))
    names = {dof: name for dof, name in names.items() if spelling is None or name in spelling}

    def lineage(dof: int) -> list[str]:
        above = [] if dof < 0 else lineage(int(model.dof_parentid[dof]))
        return [*above, (spelling or {}).get(names[dof], names[dof])] if dof in names else above

    return [names[dof] for dof in sorted(names, key=lambda dof: (len(lineage(dof)), lineage(dof)))]


def given_order(
    draft: Draft, robot: Robot, count: int | None = None, spelling: Mapping[str, str] | None = None
) -> list[str] | None:
    """The joints that `--joint-order` lists, by the robot's names."""
    if (text := draft.overrides.take("joint_order")) is None:
        return None
    own = {theirs: name for name, theirs in (spelling or {}).items()}
    with located(field="--joint-order"):
        if text in ("isaac", "model"):
            names = isaac_lab_order(robot, spelling) if text == "isaac" else robot.joint_names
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
    order = dict(enumerate(_stated_order(robot) or robot.motor_order))
    if twice := repeated(map(str, motors)):
        raise InputError(f"lists motor {twice} twice; keep one")
    if missing := [motor for motor in motors if not order.get(motor)]:
        raise InputError(f"the robot has no motor {missing[0]}; {_remedy(robot)}")
    return [str(order[motor]) for motor in motors]


def policy_joints(draft: Draft, motors: Sequence[int], robot: Robot) -> list[str]:
    """As `motor_joints`, for a policy's whole list, whose order can be checked."""
    names = motor_joints(motors, robot)
    if _stated_order(robot) is None:
        # Trainers order joints in one of two ways. Any other result means that the model's
        # actuators are not in the vendor's order, and that legs would be swapped.
        alone = isaac_lab_order(robot, dict(zip(names, names, strict=True)))
        orders = (robot.joint_names, isaac_lab_order(robot), alone)
        if names not in ([name for name in each if name in names] for each in orders):
            raise InputError(
                f"by the model's actuators, the policy's joints would be {', '.join(names[:4])}, "
                f"..., which is neither Isaac Lab's order nor the model's; {_remedy(robot)}"
            )
        draft.assume(
            "the vendor numbers the motors as the model does its actuators",
            "--joint-order, or motor_order in the robot file",
        )
    return names


def _stated_order(robot: Robot) -> list[str | None] | None:
    return robot.file.motor_order or vendor_order(robot)


def _remedy(robot: Robot) -> str:
    return (
        f"list the joint at each of the vendor's motor indices as motor_order in {robot.path}, "
        "or the policy's joints as --joint-order"
    )
