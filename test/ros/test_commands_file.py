"""`simreal run --commands`."""

import pytest
from support import needs
from support.bundles import write_bundle
from support.stack import new_domain

from simreal_deploy import InputError
from simreal_deploy.ros.stack import Stack

needs.module("rclpy")

from geometry_msgs.msg import Twist  # noqa: E402


@pytest.fixture
def given(arm, tmp_path):
    command = {"kind": "twist", "ranges": {"vx": [-1, 1]}}
    bundle = write_bundle(tmp_path / "b", arm, ["command"], 3, command=command, rate=10)
    (tmp_path / "c.csv").write_text("time,vx,vy,wz\n0,0.5,0,0\n0.3,4,0,0\n600,0,0,0\n")
    return {"policy": str(bundle), "robot": str(arm.path), "commands": str(tmp_path / "c.csv")}


@pytest.mark.slow
@pytest.mark.realtime
def test_it_plays_by_ticks_from_each_start_until_an_operator_speaks(start, given):
    words = [word for name, value in given.items() for word in (f"--{name}", value)]
    operator = start(*words, "--first-run", "0.5").operator
    seen = operator.listen("OBSERVATION")
    publisher = operator.node.create_publisher(Twist, "cmd_vel", 1)
    for _ in range(2):
        operator.call_when_ready("stand")
        seen.clear()
        operator.call_when_ready("start")
        operator.wait(lambda: seen and seen[-1].data[-1] > 3 and seen[-1].data[0])
        played = [(each.data[-1], each.data[0]) for each in seen if each.data[0]]
        assert all(vx == (0.25 if tick < 3 else 0.5) for tick, vx in played)
        operator.wait(lambda: publisher.publish(Twist()) or seen[-1].data[0] == 0)
        heard = len(seen)
        operator.wait(lambda heard=heard: len(seen) > heard + 7)
        assert not any(each.data[0] for each in seen[heard:])
        assert operator.call("stop").success
        operator.reach("passive")


@pytest.mark.parametrize(
    ("more", "message"),
    [({"command": "1,0,0"}, "keep one of the two"), ({"commands": "absent.csv"}, "absent.csv")],
)
def test_it_is_checked_before_anything_starts(given, more, message, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(new_domain()))
    with pytest.raises(InputError, match=message):
        Stack(**given | more).plan()
