import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs

needs.module("viser")

from simreal_deploy.ros.view.scene import Scene  # noqa: E402
from simreal_deploy.ros.view.server import LocalServer  # noqa: E402


@pytest.fixture
def server():
    server = LocalServer(0, "robot", "token")
    yield server
    server.stop()


def test_a_ghost_is_translucent_and_has_its_own_pose(server, walker):
    scene = Scene(server, walker)
    find = server.scene.get_handle_by_name
    scene.add_ghost("twin").show(np.zeros(3), np.array([2.0, 0, 1, 1, 0, 0, 0]))
    scene.show(np.zeros(3), np.array([3.0, 0, 1, 1, 0, 0, 0]), follow=True)
    assert_allclose(find("/world/ghost_twin/1").position, [2, 0, 1])
    assert_allclose(find("/world/robot/1").position + find("/world").position, [0, 0, 1])
    assert find("/world/ghost_twin/1/shape0").opacity < 1
    assert find("/world/robot/1/shape0").opacity is None


def test_without_odometry_the_lowest_point_is_on_the_floor(server, walker):
    scene = Scene(server, walker)
    on_its_nose = np.array([math.sqrt(0.5), 0, math.sqrt(0.5), 0])
    assert scene.on_the_floor(np.zeros(3), np.array([1.0, 0, 0, 0]))[2] == pytest.approx(0.17)
    assert scene.on_the_floor(np.zeros(3), on_its_nose)[2] == pytest.approx(0.2)
