from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.robots import write_robot
from support.swings import save, swing
from support.transitions import hide_masses, save_as_log
from typer.testing import CliRunner

from simreal_deploy import Robot
from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log, read_log
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.checkpoints import Checkpoints
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.methods.dropo.fit import fit
from simreal_deploy.sysid.predict import predict

LOAD = "bodies[lower].added_mass=0:1.5"
CART = """
<mujoco>
  <option timestep="0.002" integrator="RK4"/>
  <worldbody><body name="cart"><joint name="rail" type="slide" axis="1 0 0"/><geom size="0.05"/>
    <body name="pole"><joint name="pivot" axis="0 1 0"/><geom size="0.04" pos="0 0 0.3"/></body>
  </body></worldbody>
  <actuator><motor joint="rail"/></actuator>
</mujoco>
"""


def loaded(arm, deviation, runs, seconds):
    load = {"lower": {"added_mass": {"normal": [0.5, deviation]}}}
    world = parse(World, {"bodies": load, "joints": {".*": {"velocity_noise": 0.02}}})
    logs, draw = swing(arm, world, runs, seconds, reach=0.15)
    return logs, next(iter(draw.random_values().values()))


@pytest.mark.parametrize("deviation", [0.0, 0.12])
@pytest.mark.slow
def test_the_written_deviation_follows_a_load_that_varies_between_runs(arm, tmp_path, deviation):
    logs, drawn = loaded(arm, deviation, 16, 1.0)
    words = ["identify", *(str(save(log, tmp_path)) for log in logs), "--robot", str(arm.path)]
    words += ["--method=dropo", "--fit", LOAD, "--workers=1", "-o", str(tmp_path / "w.yaml")]
    words += ["--report", str(tmp_path / "w.html")] if deviation > 0.1 else []
    printed = CliRunner().invoke(app, words, catch_exceptions=False).output
    mean, spread = World.load(tmp_path / "w.yaml").bodies["lower"].added_mass.normal
    assert mean == pytest.approx(drawn.mean(), abs=0.005 + deviation / 3)
    assert spread == pytest.approx(drawn.std(), rel=0.2, abs=0.002)
    assert "Epsilon is chosen for each signal" in printed


@pytest.mark.slow
def test_an_interrupted_fit_goes_on_to_the_same_result(arm, tmp_path):
    problem = Problem(logs=loaded(arm, 0.05, 4, 1.0)[0], given_robot=arm, words=[LOAD])

    def interrupt(share, doing):
        if doing == "fitting, round 3":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(
            problem,
            FitContext(arm, checkpoints=Checkpoints(tmp_path / "kept", "a"), progress=interrupt),
        )
    checkpoints = Checkpoints(tmp_path / "kept", "a")
    assert len(checkpoints) == 2
    resumed = fit(problem, FitContext(arm, checkpoints=checkpoints))
    whole = fit(problem, FitContext(arm))
    assert [*resumed.values, *resumed.spread] == [*whole.values, *whole.spread]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "epsilon: should be greater than 0"),
        ({"eps": 1}, "unknown key 'eps'"),
        ({"horizon": 0.6}, "too few unbroken clips of 0.6 s"),
    ],
)
def test_bad_settings_are_refused(arm, options, message):
    problem = Problem(logs=loaded(arm, 0, 2, 0.5)[0], given_robot=arm, options=options)
    with pytest.raises(InputError, match=message):
        fit(problem, FitContext(arm))


def test_a_replay_of_torques_keeps_rk4_and_starts_passive_joints_as_logged(tmp_path):
    robot = write_robot(tmp_path, CART)
    model = robot.source.model
    rows = []
    data = mujoco.MjData(model)
    data.qpos[1] = 0.4
    data.qvel[1] = -1.0
    data.ctrl[0] = 2.0
    for _ in range(100):
        rows.append([data.qpos.copy(), data.qvel.copy(), [2.0, 0.0]])
        mujoco.mj_step(model, data)
    columns = dict(zip(("joint_pos", "joint_vel", "torque"), np.swapaxes(rows, 0, 1), strict=True))
    log = Log(
        path=Path(), time=0.002 * np.arange(100), joint_names=["rail", "pivot"], columns=columns
    )
    (run,), notes = replayable_segments(log, robot)
    found = predict(robot, World(), run, ["joint_pos", "passive_pos"])
    np.testing.assert_allclose(np.hstack([*found.values()]), columns["joint_pos"], atol=1e-10)
    assert not notes
    assert Plant(robot).model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def hopper(shared, tmp_path, name):
    """The fit and its errors, kg, from 80 windows. The benchmark has the full effort."""
    folder = shared / "logs/dropo_hopper_sim"
    true = hide_masses(folder / "scene.xml", tmp_path / "hidden.xml", 5.25)
    log = save_as_log(folder / f"{name}.npz", folder / "scene.xml", tmp_path / "log.npz", 0.008)
    robot = Robot.load(tmp_path / "hidden.xml")
    words = ["bodies[.*].added_mass=-4.75:4.75"]
    logs = [read_log(log).rows(slice(3000))]
    found = fit(Problem(logs=logs, given_robot=robot, words=words, effort=0.05), FitContext(robot))
    assert found.improves
    return found, np.abs(5.25 + found.values - list(true.values()))


@pytest.mark.slow
def test_the_hoppers_masses_are_found_to_a_gram_from_clean_data(shared, tmp_path):
    assert hopper(shared, tmp_path, "train")[1].max() < 0.001


@pytest.mark.slow
def test_from_noisy_data_the_distributions_are_narrow_and_hold_the_masses(shared, tmp_path):
    found, errors = hopper(shared, tmp_path, "noisy_train")
    assert (errors < 3 * found.spread).all()
    assert found.spread.max() < 0.15
