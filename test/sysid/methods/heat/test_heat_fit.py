from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import hidden_logs, robots
from typer.testing import CliRunner

from simreal_deploy import InputError, Robot
from simreal_deploy.cli.main import app
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot import thermal
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.methods.heat.fit import fit

LOSS = np.array([30.0, 10.0])
COOLING = np.array([300.0, 150.0])


def made_log(seconds=600, loads=(2.0, 3.0)):
    """Work and rest by turns, read in whole degrees at 4 Hz."""
    time = np.arange(0, seconds, 0.25)
    degrees = np.full(2, 30.0)
    rows = []
    torque = np.outer(time % 200 < 130, loads)
    for now in torque:
        rows.append(degrees)
        heat = thermal.copper_heat(now, LOSS, degrees)
        degrees = thermal.warmed(degrees, heat, 25.0, 400.0, COOLING, 0.25)
    read = np.rint(np.random.default_rng(0).normal(rows, 0.3))
    columns = {"joint_pos": 0 * torque, "joint_torque": torque, "joint_temperature": read}
    return Log(path=Path("log.npz"), time=time, joint_names=["shoulder", "elbow"], columns=columns)


@pytest.fixture
def fitted(arm, tmp_path):
    def run(log, **more):
        return fit(
            Problem(logs=[log], given_robot=arm, output=tmp_path / "w.yaml", **more),
            FitContext(arm),
        )

    return run


def assert_true(found):
    assert_allclose(found.values, [30, 300, 10, 150], rtol=0.04)


@pytest.mark.slow
def test_the_command_writes_a_world_and_a_robot_file_with_the_constants(arm, tmp_path):
    log = hidden_logs.save(made_log(), tmp_path / "log.npz")
    world = tmp_path / "warm.yaml"
    words = ["identify", log, "--robot", arm.path, "--method", "heat", "-o", world, "--plain"]
    result = CliRunner().invoke(app, [*map(str, words), "--report", str(tmp_path / "fit.html")])
    assert result.exit_code == 0, result.output
    assert "the air was at 25 C" in result.output
    assert World.load(world).joints["elbow"].cooling_time == pytest.approx(150, rel=0.04)
    model = Robot.load(tmp_path / "warm.robot.yaml").thermal
    assert_allclose([model.loss, model.cooling], [LOSS, COOLING], rtol=0.04)


def test_intervals_are_narrow_and_the_held_out_error_is_the_sensors(fitted):
    found = fitted(made_log())
    assert (found.uncertainty.high < 1.1 * found.uncertainty.low).all()
    assert found.scores[0].after < 0.6 < 5 < found.scores[0].before


def test_wild_and_missing_readings_and_gaps_do_no_harm(fitted):
    log = made_log()
    degrees = log.columns["joint_temperature"]
    degrees[100:104] = 200
    degrees[500:600] = 0
    degrees[900:950] = np.nan
    assert_true(fitted(log.rows((log.time < 40) | (log.time > 45))))


def test_the_reading_that_a_bag_holds_while_no_policy_runs_is_none(fitted):
    log = made_log()
    idle = (log.time >= 130) & (log.time < 200)
    log.columns["joint_temperature"][idle] = log.columns["joint_temperature"][idle][0]
    stopping = (log.time >= 110) & (log.time < 145)  # its policy leaves at 130 s
    log.columns["mode"] = np.select([stopping, idle], ["stopping", "passive"], "run")
    assert_true(fitted(log))


def test_without_torques_the_commands_stand_in(fitted):
    log = made_log()
    torque = log.columns.pop("joint_torque")
    log.columns.update(target_pos=torque / 20, kp=20 + 0 * torque, kd=0 * torque)
    assert_true(fitted(log))


def test_a_short_log_does_not_tell_the_cooling_time(fitted):
    found = fitted(made_log(30))
    assert found.uncertainty.unexcited.tolist() == [False, True, False, True]
    assert "30 s is too short to identify the cooling time of shoulder, elbow" in "".join(
        found.notes
    )


def test_an_idle_motor_gets_no_model_unless_it_is_like_another(fitted):
    log = made_log(loads=(2.0, 0.01))
    [text] = fitted(log).files.values()
    assert b"shoulder" in text
    assert b"elbow" not in text
    log.columns["joint_temperature"][:, 1] = 0
    base = parse(World, {"joints": {"elbow": {"copper_loss": 1, "heat_capacity": 400}}})
    found = fitted(log, options={"alike": ".*"}, base=base)
    assert_allclose(found.values, [30, 300], rtol=0.04)
    assert found.space.world(found.values).joints["elbow"].copper_loss is None


def test_the_loss_is_for_the_base_worlds_heat_capacity(fitted):
    base = parse(World, {"joints": {".*": {"copper_loss": 1, "heat_capacity": 40}}})
    assert fitted(made_log(), base=base).values[0] == pytest.approx(3, rel=0.04)


@pytest.mark.parametrize(
    ("log", "more", "message"),
    [
        ({"seconds": 3}, {}, "too short"),
        ({"loads": (0, 0)}, {}, "no motor warming"),
        ({}, {"words": ["joints.friction"]}, "--fit: heat always fits"),
        ({}, {"options": {"alike": ".*, elbow"}}, "elbow in two patterns"),
        ({}, {"options": {"ambient": 900}}, "ambient_temperature is 900"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fitted, log, more, message):
    with pytest.raises(InputError, match=message):
        fitted(made_log(**log), **more)


def test_a_log_without_temperatures_is_refused(fitted):
    log = made_log(10)
    with pytest.raises(InputError, match="joint_temperature: is missing"):
        fitted(replace(log, columns={"joint_pos": log.columns["joint_pos"]}))


def test_a_sensor_that_the_robot_file_disowns_is_not_fitted_to(tmp_path):
    motor = {"copper_loss": 1, "heat_capacity": 400, "cooling_time": 800, "sensor": False}
    arm = robots.write_robot(tmp_path, robots.ARM, heat={"joints": {"elbow": motor}})
    log = made_log()
    log.columns["joint_temperature"][:, 1] = 25
    output = tmp_path / "w.yaml"
    options = {"alike": ".*"}
    found = fit(
        Problem(logs=[log], given_robot=arm, output=output, options=options), FitContext(arm)
    )
    assert_allclose(found.values, [30, 300], rtol=0.04)


def test_a_log_whose_temperatures_are_all_zero_has_no_readings(fitted):
    log = made_log(60)
    log.columns["joint_temperature"][:] = 0
    with pytest.raises(InputError, match="joint_temperature: has no reading"):
        fitted(log)
