"""Masses, ground and pushes, against closed forms."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from support.worlds import BRICK, WHEEL, plant_in, run

from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.sim.sensors import Sensors

PAIRED = BRICK.replace('type="plane"', 'type="plane" contype="0" conaffinity="0"').replace(
    "</worldbody>", '</worldbody><contact><pair geom1="sole" geom2="floor"/></contact>'
)


@pytest.mark.parametrize(
    ("body", "inertia"),
    [
        ({"mass_scale": 1.5}, 0.15),
        ({"inertia_scale": 2}, 0.2),
        ({"com_offset": [0.1, 0.2, 0.3]}, 0.1 + 2 * 0.05),
        ({"added_mass": 3}, 0.1),
        ({"added_mass": 3, "payload_offset": [0.1, 0.2, 0.3]}, 0.1 + 3 * 0.05),
    ],
)
def test_inertia_about_the_axle(tmp_path, body, inertia):
    log = run(plant_in(tmp_path, WHEEL, bodies={"wheel": body}), 0.1, torque=1)
    assert log.joint_vel[-1, 0] == approx(0.1 / inertia)


def test_a_payload_arrives_at_its_time_and_leaves_the_motion_as_it_was(tmp_path):
    body = {"added_mass": 3, "payload_offset": [0.1, 0.2, 0.3]}
    plant = plant_in(tmp_path, WHEEL, payload_time=0.1, bodies={"wheel": body})
    for _ in range(2):
        log = run(plant, 0.3, torque=1)
        assert log.joint_vel[-1, 0] == approx(0.1 / 0.1 + 0.2 / 0.25, rel=0.02)
        plant.place(plant.resting_pose())


def test_a_payload_on_the_base_adds_its_weight(tmp_path):
    plant = plant_in(tmp_path, BRICK, bodies={"base": {"added_mass": 3}})
    forces = plant.batch.bind("qfrc_constraint")
    run(plant, 0.5)
    assert forces[0, 2] == approx(7 * 9.81, rel=1e-3)


@pytest.mark.parametrize("model", [BRICK, PAIRED], ids=["geoms", "pair"])
@pytest.mark.parametrize(("slope", "friction"), [(0.3, 0.1), (-0.3, 0.2), (0.3, 0.5)])
def test_a_brick_slides_down_a_slope_unless_friction_holds_it(tmp_path, model, slope, friction):
    plant = plant_in(tmp_path, model, ground_slope=slope, ground_friction=friction)
    plant.batch.qpos[0, :7] = [
        0,
        0,
        0.05 / math.cos(slope),
        math.cos(slope / 2),
        0,
        -math.sin(slope / 2),
        0,
    ]
    run(plant, 1)
    downhill = 9.81 * max(math.sin(abs(slope)) - friction * math.cos(slope), 0)
    assert plant.truth[0, 7] == approx(-np.sign(slope) * downhill, abs=0.03)
    assert plant.height()[0] == approx(0.05 / math.cos(slope), abs=0.003)


@pytest.mark.parametrize("model", [BRICK, PAIRED], ids=["geoms", "pair"])
@pytest.mark.parametrize("torsion", [None, 0.0, 0.002])
def test_torsional_friction_slows_a_spinning_ball(tmp_path, model, torsion):
    ball = model.replace('type="box" size="0.2 0.2 0.05"', 'size="0.05"')
    plant = plant_in(tmp_path, ball, ground_torsional_friction=torsion, ground_rolling_friction=0)
    run(plant, 0.3)
    plant.batch.qvel[0, 5] = 20.0
    run(plant, 0.5)
    slowing = (torsion or 0.0) * 9.81 / (0.4 * 0.05**2)
    assert plant.truth[0, 12] == approx(20.0 - 0.5 * slowing, abs=1.0)


def test_rolling_friction_holds_a_ball_on_a_slope(tmp_path):
    ball = BRICK.replace('type="box" size="0.2 0.2 0.05"', 'size="0.05"')
    speeds = []
    for rolling in (0.0, 0.02):
        plant = plant_in(tmp_path, ball, ground_slope=0.1, ground_rolling_friction=rolling)
        run(plant, 1)
        speeds.append(np.linalg.norm(plant.truth[0, 7:10]))
    assert speeds == approx([5 / 7 * 9.81 * math.sin(0.1), 0], abs=0.05)


def test_softer_ground_gives_way_with_the_square_of_its_time_constant(tmp_path):
    ball = BRICK.replace('type="box" size="0.2 0.2 0.05"', 'size="0.05" solimp="0.9 0.9 0.001"')
    for softness in (0.02, 0.08):
        plant = plant_in(tmp_path, ball, ground_softness=softness)
        run(plant, 1.5)
        assert 0.05 - plant.height()[0] == approx(9.81 * (1 - 0.9) * softness**2, rel=0.02)


@pytest.mark.parametrize("model", [BRICK, PAIRED], ids=["geoms", "pair"])
def test_each_simulation_stands_on_bumps_of_its_own_height(tmp_path, model):
    plant = plant_in(
        tmp_path, model.replace("0.2 0.2", "0.7 0.7"), 3, ground_roughness={"uniform": [0.01, 0.08]}
    )
    scan = Sensor(height_scan={"size": [6, 6], "resolution": 0.31, "offset": 0})
    sensors = Sensors(plant.robot, plant.model, {"scan": scan})
    for index, height in enumerate(plant.draw["ground_roughness"]):
        ground = plant.truth[index, 2] - sensors.of(plant.batch, index)["scan"]
        assert (ground.min(), ground.max()) == approx((0, height), abs=2e-4)
        assert plant.truth[index, 2] == approx(0.05 + height, abs=1e-3)


def test_a_push_adds_its_speed_at_each_interval(tmp_path):
    plant = plant_in(
        tmp_path, BRICK, push_speed=0.5, push_interval=1, bodies={"base": {"mass_scale": 2}}
    )
    plant.batch.expand("opt.gravity")[:] = 0
    velocities = []
    for _ in range(4):
        run(plant, 0.45)
        velocities.append(plant.truth[0, 7:9].copy())
    assert np.linalg.norm(np.diff([[0, 0], *velocities], axis=0), axis=1) == approx(
        [0, 0.5, 0, 0.5], abs=1e-3
    )
