"""The joint order that Isaac Lab gives a robot."""

from simreal_deploy.robot.robot import Robot


def isaac_lab_order(robot: Robot) -> list[str]:
    """Breadth first from the root, each link's children by joint name, fixed joints ignored.

    The rule is inferred from known robots; the USD file has the last word.
    """
    model = robot.source.model
    names = dict(zip(model.jnt_dofadr[robot.joint_ids].tolist(), robot.joint_names, strict=True))

    def lineage(dof: int) -> list[str]:
        above = [] if dof < 0 else lineage(int(model.dof_parentid[dof]))
        return [*above, names[dof]] if dof in names else above

    return [line[-1] for line in sorted(map(lineage, names), key=lambda line: (len(line), line))]
