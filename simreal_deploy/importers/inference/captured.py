"""What a captured trace needs: its script had a model of its own, and may have started late."""

from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.inference.copies import origin, varying_sources
from simreal_deploy.robot.body_signals import root_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace

SAME_AXIS = 0.05  # rad
OPPOSITE_AXIS = 2.5  # rad


def require_same_axes(
    trace: Trace, robot: Robot, root: str | None = None, flipped: Sequence[str] = ()
) -> None:
    """Refuses a robot whose IMU has another frame than the script read, or a reversed joint.

    Both show in the joints' axes as the IMU sees them, whichever body is either model's root.
    """
    capture = trace.capture
    if not capture or not capture.imu_frame:
        return
    model = robot.source.model
    data = mujoco.MjData(model)
    joints = robot.joint_ids[trace.logged]
    signs = np.array([-1 if robot.joint_names[at] in flipped else 1 for at in trace.logged])
    data.qpos[model.jnt_qposadr[joints]] = signs * capture.bent_pose
    mujoco.mj_kinematics(model, data)

    def angles(frame: Floats) -> Floats:
        axes = signs[:, None] * data.xaxis[joints] @ frame.reshape(3, 3)
        return np.asarray(np.arccos(np.clip((axes * capture.bent_axes).sum(axis=1), -1, 1)))

    def agrees(frame: Floats) -> bool:
        """Most joints, as two models of a robot may differ in a few."""
        own = angles(frame)
        return bool(np.mean(np.minimum(own, np.pi - own) < SAME_AXIS) > 0.7)

    site = robot.file.imu.site
    frame = data.site(site).xmat if site else data.xmat[robot.root_body]
    if root:
        with located(field="--root"):
            frame = data.xmat[root_id(robot, root)]
            if not agrees(frame):
                raise InputError(f"the policy observes {capture.imu_frame}; name that body")
    if not agrees(frame):
        sites = [model.site(at).name for at in range(model.nsite) if agrees(data.site_xmat[at])]
        sites.sort(
            key=lambda name: (f" {name} " not in capture.imu_frame, "imu" not in name.lower())
        )
        remedy = (
            f"put `imu: {{site: {sites[0]}}}` in a robot.yaml, if the real IMU is there too"
            if sites and sites[0]
            else "give the script's own model, with a site there as `imu.site` in a robot.yaml"
        )
        problem = f"the policy observes {capture.imu_frame}, and this IMU has another frame"
        raise InputError(f"{problem}; {remedy}", file=robot.path, field="imu.site")
    if (opposite := np.flatnonzero(angles(frame) > OPPOSITE_AXIS)).size:
        names = listed(robot.joint_names[trace.logged[at]] for at in opposite)
        problem = f"has the axis of {names} opposite to the script's model; give --flip"
        raise InputError(problem, file=robot.path)


def with_damping_as_kd(trace: Trace, robot: Robot, draft: Draft) -> Trace:
    """A script without kd relies on its model's joint damping, which mostly stands for kd.

    Whatever of it the robot's model lacks becomes kd. If the model has it too, only the robot file
    can say whether the real joints do; until then the bundle is a guess.
    """
    if trace.capture is None or trace.kd is None or not trace.capture.joint_damping.any():
        return trace
    wanted = trace.capture.joint_damping
    model = robot.source.model
    own = model.dof_damping[model.jnt_dofadr[robot.joint_ids[trace.logged]]]
    lacking = np.maximum(wanted - own * (not robot.file.damping_is_motor_kd), 0.0)
    kd = trace.kd.copy()
    kd[trace.logged] += lacking
    if lacking.any():
        names = listed((robot.joint_names[trace.logged[at]] for at in np.flatnonzero(lacking)), 3)
        draft.assume(f"kd of {names} is the joint damping of the script's model", "--gains")
    is_stated = "damping_is_motor_kd" in robot.file.model_fields_set
    if robot.floating and not is_stated and (lacking < 0.5 * wanted).any():
        draft.guessed = "kd is 0, as the script's joints are damped by its model alone"
        draft.assume(
            f"{draft.guessed}; real motors mostly need that damping as kd, so hardware refuses "
            "this bundle",
            "set `damping_is_motor_kd` to true or false in a robot.yaml, and import again",
        )
    return replace(trace, kd=kd)


def without_earlier_ticks(trace: Trace, draft: Draft) -> Trace:
    """A history that starts as neither zeros nor the first tick gets the latter."""
    observation = trace.observation
    sources = varying_sources(observation[trace.ticks // 8 :])
    first = observation.copy()
    zeros = observation.copy()
    for column in sources:
        newest, age = origin(sources, column)
        if 0 < age <= trace.ticks // 3:
            first[:age, column] = observation[0, newest]
            zeros[:age, column] = 0.0
    copies = list(sources)
    fits = [(each == observation)[:, copies].all(axis=0) for each in (first, zeros)]
    if (fits[0] | fits[1]).all():
        return trace
    draft.assume(
        "the history starts filled with the first tick; the script fills it otherwise",
        "edit `observations` in policy.yaml",
    )
    return replace(trace, observation=first)
