"""An emulated camera, through its topic and the relay to a policy."""

import numpy as np
import pytest
from support import needs
from support.bundles import write_bundle
from support.hardware.feetech import write_robot
from support.stack import read_bag, simreal

needs.module("rclpy")
needs.module("serial")

GUARD = {"stand_time": 0.2, "state_timeout": 0.4, "servo_timeout": 0.4}


@pytest.mark.slow
@pytest.mark.realtime
def test_an_arm_acts_on_its_camera_and_is_held_once_that_goes_blank(tmp_path):
    robot = write_robot(tmp_path / "arm", guard=GUARD)
    # It looks straight down at the top of the upper link, 0.5 m below.
    mount = {"body": "upper", "pos": [0.15, 0, 0.52], "quat": [0.7071, 0, 0.7071, 0]}
    camera = {"kind": "depth", "width": 1, "height": 1, "fov": [0.1, 0.1], "mount": mount}
    steps = [{"step": "invalid", "no_hit": 0, "holes": -1}]
    images = {"eye": {"camera": camera | {"rate": 20}, "steps": steps, "max_age": 0.8}}
    terms = [{"term": "image", "image": "eye"}]
    bundle = write_bundle(tmp_path / "b", robot, terms, np.array([[0, 1]]), images=images, rate=5)
    words = ("--robot", robot.path, "--driver", "feetech", "--emulate", "--start", "--duration", 20)
    words += ("--mishap", "camera=blank@0.5", "--record", tmp_path / "bag")
    run = simreal("run", "--policy", bundle, *words, environment={"XDG_STATE_HOME": str(tmp_path)})
    assert "ended in fault, camera: image eye: it is blank" in run.stderr
    elbow = [each.data[1] for each in read_bag(tmp_path / "bag", "/policy/action")]
    assert len(elbow) >= 5
    assert elbow == pytest.approx([0.5] * len(elbow), abs=0.001)
