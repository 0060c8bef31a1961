"""Fits each joint's armature, damping and friction with `identify` and with `mujoco.sysid`.

The folder has scene.xml, with a position actuator a joint, and train.npz and heldout.npz at its
time step. Both fits have the same bounds and one thread, and plain `mj_step` scores both.
It needs `pip install 'mujoco[sysid]'`.
"""

import argparse
import contextlib
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco import sysid

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.log import Log, read_log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.identify import identify

WORDS = ("joints.armature", "joints.damping", "joints.friction")


def put(spec: mujoco.MjSpec, joint: str, name: str, value: float) -> None:
    if name == "damping":
        spec.joint(joint).damping[0] = value
    else:
        setattr(spec.joint(joint), "frictionloss" if name == "friction" else name, value)


def controls(model: mujoco.MjModel, log: Log) -> Floats:
    driven = [model.joint(joint).name for joint in model.actuator_trnid[:, 0]]
    return log.columns["target_pos"][:, [log.joint_names.index(name) for name in driven]]


def error(robot: Robot, space: Space, values: Floats, log: Log) -> float:
    """mrad RMSE of one open-loop replay."""
    spec = robot.source.spec.copy()
    for parameter, value in zip(space.parameters, values, strict=True):
        put(spec, str(parameter.entry.pattern), parameter.entry.name, value)
    model = spec.compile()
    data = mujoco.MjData(model)
    found = []
    data.qpos[:] = log.columns["joint_pos"][0]
    data.qvel[:] = log.columns["joint_vel"][0]
    for row in controls(model, log):
        found.append(data.qpos.copy())
        data.ctrl[:] = row
        mujoco.mj_step(model, data)
    return 1e3 * float(np.sqrt(np.mean(np.square(found - log.columns["joint_pos"]))))


def peer(robot: Robot, space: Space, log: Log, iterations: int) -> Floats:
    spec = robot.source.spec.copy()
    parameters = sysid.ParameterDict()
    for name in log.joint_names:
        kind = mujoco.mjtSensor.mjSENS_JOINTPOS
        of = mujoco.mjtObj.mjOBJ_JOINT
        spec.add_sensor(name=name, type=kind, objtype=of, objname=name)
    for (entry, low, high), nominal in zip(space.parameters, space.nominal, strict=True):

        def modifier(spec: mujoco.MjSpec, own: Any, entry: Any = entry) -> None:
            put(spec, entry.pattern, entry.name, own.value[0])

        parameters.add(sysid.Parameter(entry.label, nominal, low, high, modifier=modifier))
    model = spec.compile()
    times = log.time - log.time[0]
    measured = log.columns["joint_pos"]
    # After a step, a sensor shows the state before it; so the readings are given a step late.
    late = np.vstack([measured[:1], measured[:-1]])
    sequences = sysid.ModelSequences(
        "robot",
        spec,
        "train",
        sysid.create_initial_state(model, measured[0], log.columns["joint_vel"][0]),
        sysid.TimeSeries.from_control_names(times, controls(model, log), model),
        sysid.TimeSeries.from_names(times, late, model),
    )
    residual = sysid.build_residual_fn(models_sequences=[sequences], n_threads=1)
    scale = space.high - space.low
    with contextlib.redirect_stdout(io.StringIO()):
        found, _ = sysid.optimize(parameters, residual, max_iters=iterations, x_scale=scale)
    return np.asarray(found.as_vector())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--iterations", type=int, nargs="*", default=[2, 4, 12], help="The peer's.")
    parser.add_argument("--effort", type=float, nargs="*", default=[0.03, 1.0], help="Ours.")
    given = parser.parse_args()
    robot = Robot.load(given.folder / "scene.xml")
    logs = [read_log(given.folder / f"{n}.npz").for_robot(robot) for n in ("train", "heldout")]
    space = select(robot, WORDS)

    def ours(effort: float) -> Floats:
        problem = Problem(logs=logs[:1], given_robot=robot, words=WORDS, effort=effort)
        return identify(problem, FitContext(robot))[1].values

    def report(name: str, fit: Callable[..., Floats], *arguments: object) -> None:
        start = time.process_time()
        values = fit(*arguments)
        spent = time.process_time() - start
        train, held = (error(robot, space, values, log) for log in logs)
        print(f"{name:<30} {spent:5.1f} s of CPU  train {train:5.2f}  held-out {held:5.2f} mrad")

    report("the model as it is", lambda: space.nominal)
    for count in given.iterations:
        report(f"mujoco.sysid, {count} iterations", peer, robot, space, logs[0], count)
    for effort in given.effort:
        report(f"identify --effort {effort:g}", ours, effort)


if __name__ == "__main__":
    main()
