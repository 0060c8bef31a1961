import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs
from support.stack import Operator, new_domain

from simreal_deploy import RobotState
from simreal_deploy.analysis.twin.twin import Gap, Twin

needs.module("rclpy")
needs.module("viser")

from simreal_deploy.ros.messages.twin_publisher import TwinPublisher  # noqa: E402
from simreal_deploy.ros.view.scene import Scene  # noqa: E402
from simreal_deploy.ros.view.server import LocalServer  # noqa: E402
from simreal_deploy.ros.view.twin import TwinView  # noqa: E402


@pytest.mark.realtime
def test_a_published_twin_is_drawn_at_the_robot_with_its_own_tilt_and_its_gap(walker):
    twin = Twin(walker)
    state = RobotState.zeros(walker)
    tilted = [0.8, 0.0, 0.6, 0.0]
    state.base_quat = tilted
    twin.reset(state)
    gap = Gap(np.array([0.5, -1.0, 0.0]), np.array([0.0, 0.0, -5.0]), np.zeros(3))
    with contextlib.ExitStack() as stack:
        operator = stack.enter_context(contextlib.closing(Operator(new_domain(), "twin_view")))
        server = LocalServer(0, "robot", "token")
        stack.callback(server.stop)
        view = TwinView(operator.node, server, Scene(server, walker), walker)
        publisher = TwinPublisher(operator.node, walker)
        find = server.scene.get_handle_by_name
        view.show(None, beside=False)
        assert find("/world/ghost_twin") is None

        def drawn():
            publisher.twin(twin, gap, 0)
            view.listen(True)
            view.show(np.array([3.0, 2.0, 1.0, 1.0, 0.0, 0.0, 0.0]), beside=False)
            return view.gap is not None and find("/world/ghost_twin/force") is not None

        operator.wait(drawn)
        assert_allclose(view.gap, gap.joint_torque)
        assert_allclose(find("/world/ghost_twin/1").position, [3, 2, 1])
        assert_allclose(find("/world/ghost_twin/1").wxyz, tilted, atol=1e-6)
        tail, tip = find("/world/ghost_twin/force").points[0]
        assert_allclose((tip - tail) / np.linalg.norm(tip - tail), [0, 0, -1], atol=1e-4)
