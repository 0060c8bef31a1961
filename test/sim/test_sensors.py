import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots

from simreal_deploy import InputError
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.rotations import yawed
from simreal_deploy.sim.sensors import Sensors

STEP = """<geom type="box" pos="0 1 0" size="0.2 0.2 0.1"/>
<geom type="box" pos="0 0 2" size="3 3 0.1" contype="0" conaffinity="0"/>"""


@pytest.fixture
def read(tmp_path):
    """Beside a step at y = 1, under a canopy that is only drawn."""
    robot = robots.write_robot(tmp_path, robots.WALKER.replace("<worldbody>", "<worldbody>" + STEP))

    def read(qpos, **sensor):
        return Sensors(robot, robot.source.model, {"x": Sensor(**sensor)}).read(np.array(qpos))["x"]

    return read


@pytest.mark.parametrize(("order", "place"), [("xy", 5), ("yx", 7)])
def test_a_scan_turns_with_the_heading_and_sees_only_terrain(read, order, place):
    scan = {"size": [2, 2], "resolution": 1, "order": order}
    wanted = np.full(9, 0.3)
    wanted[place] = 0.2
    assert_allclose(read([0, 0, 0.8, *yawed(math.pi / 2), 0, 0, 0], height_scan=scan), wanted)


def test_the_default_grid_has_17_by_11_points(read):
    assert read([0, 0, 1, 1, 0, 0, 0, 0, 0, 0], height_scan={}).size == 187


def test_only_the_legs_on_the_ground_touch(read):
    legs = ["left_leg", "right_leg", "tail_leg"]
    assert list(read([0, 0, 0.169, 1, 0, 0, 0, 0, 1, 0], contacts=legs)) == [1, 0, 1]


def test_an_unknown_foot_is_refused(read):
    with pytest.raises(InputError, match=r"inputs\.x\.simulate: unknown body or geom 'foot'"):
        read([0] * 10, contacts=["foot"])
