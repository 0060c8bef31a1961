import contextlib

import pytest
from support import needs
from support.stack import Operator, new_domain

needs.module("rclpy")

from simreal_deploy.ros.messages.twin_publisher import TwinPublisher  # noqa: E402


@pytest.mark.realtime
def test_an_estimate_has_each_label_and_the_stamp(arm):
    with contextlib.closing(Operator(new_domain(), "twin_estimate")) as operator:
        publisher = TwinPublisher(operator.node, arm)
        heard = operator.listen("TWIN_ESTIMATE")
        operator.wait(lambda: publisher.estimate({"command_delay": 0.01}, 2_000_000_005) or heard)
    assert [(each.label, each.size) for each in heard[0].layout.dim] == [
        ("command_delay", 1),
        ("stamp", 2),
    ]
    assert list(heard[0].data) == [0.01, 2, 5]
