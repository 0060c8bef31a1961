"""The velocity that the page shows and sends, beside one from another source."""

from types import SimpleNamespace
from unittest import mock

import pytest
from support import needs

needs.module("rclpy")
needs.module("viser")

from simreal_deploy.ros.view.controls import Controls  # noqa: E402


@pytest.fixture
def steering(monkeypatch):
    """The policy has just reported 0.25 m/s, which is `--command 0.5` under `--first-run 0.5`."""
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    feed = SimpleNamespace(kind="simulated", live=True, mode="run", active="walk", first_run=0.5)
    feed.profiles = {"walk": SimpleNamespace(twist_range=[(-1.0, 1.0)] * 3)}
    feed.command = lambda since: [0.25, 0.0, 0.0] if since <= 100.0 else None
    node = mock.Mock()
    controls = Controls(node, feed, "base", stamped=False)

    def sent():
        controls.tick([0])
        twist = node.create_publisher.return_value.publish.call_args.args[0]
        return twist.linear.x, twist.linear.y, twist.angular.z

    return controls, sent


def test_one_axis_changes_and_the_others_stay_as_shown(steering):
    controls, sent = steering
    assert controls.in_force == [0.5, 0.0, 0.0]
    controls.steer(0, 2, -0.3)
    assert sent() == (0.5, 0.0, -0.3)


def test_a_typed_zero_ends_the_command_and_a_stale_report_does_not_revive_it(steering):
    controls, sent = steering
    controls.steer(0, 0, 0.0)
    assert sent() == (0.0, 0.0, 0.0)
    controls.steer(0, 1, 0.2)
    assert sent() == (0.0, 0.2, 0.0)
