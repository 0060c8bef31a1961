"""`simreal run --emulate`, through the nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs
from support.bundles import write_bundle
from support.hardware.feetech import write_robot
from support.stack import read_bag, simreal

from simreal_deploy import Bag
from simreal_deploy.analysis.replay.replay import Replay

needs.module("rclpy")
needs.module("serial")

GUARD = {"stand_time": 0.2, "state_timeout": 0.4, "servo_timeout": 0.4}


@pytest.mark.slow
@pytest.mark.realtime
def test_a_calibrated_arm_follows_its_policy_until_a_planned_mishap(tmp_path):
    calibration = {"elbow": {"zero": 0.3, "direction": -1}}
    robot = write_robot(tmp_path / "arm", guard=GUARD, calibration=calibration)
    bundle = write_bundle(tmp_path / "b", robot, bias=[-0.3, 0.5], rate=5)
    words = ("--robot", robot.path, "--driver", "feetech", "--emulate", "--mishap", "mute=elbow@2")
    bag = tmp_path / "bag"
    words += ("--start", "--duration", 20, "--record", bag)
    run = simreal("run", "--policy", bundle, *words, environment={"XDG_STATE_HOME": str(tmp_path)})
    assert run.returncode == 1
    assert "no answer from elbow" in run.stderr
    poses = np.array([each.position for each in read_bag(bag, "/joint_states")])
    assert_allclose(poses[np.argmax(poses[:, 1] > 0.45) :].mean(axis=0), [-0.3, 0.5], atol=0.15)
    assert len(read_bag(bag, "/sim/ground_truth")) >= 10
    (kept,) = tmp_path.glob("simreal/emulated_faults/*")
    assert str(kept) in run.stderr
    assert "no answer from elbow" in Bag.open(kept).notes["fault"]
    assert [each.level for each in Replay(Bag.open(kept)).run()] == ["ok"]
