"""The policy's loop, with the test as its bridge and as the servo process."""

import uuid

import pytest
from support import needs
from support.bundles import write_bundle

from simreal_deploy import RobotState
from simreal_deploy.common.link import Link
from simreal_deploy.ros.config.claim import servo_address
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.servo.messages import PolicyCommand, PolicyProfile, PolicyRequest
from simreal_deploy.servo.payloads import RobotInfo

needs.module("rclpy")

from simreal_deploy.ros.policy.loop import PolicyLoop  # noqa: E402
from simreal_deploy.ros.policy.messages import Options  # noqa: E402

PLUGIN = """
from simreal_deploy import CustomTerm

class Own(CustomTerm):
    name, size = "own", 2

    def __call__(self, state, command, last_action):
        return state.base_lin_vel[:2]
"""


def connected(arm, bundle, **options):
    """The loop, the servo process's link to it, and the profile that came over that."""
    namespace = uuid.uuid4().hex
    bridge, theirs = map(Link, Link.ends())
    given = NodeOptions(policy=str(bundle), robot=str(arm.path), **options)
    loop = PolicyLoop(theirs, Options(given, namespace, remapped=False))
    with Link.listen(servo_address(namespace)) as listener:
        bridge.send(RobotInfo(joint_names=arm.joint_names))
        loop.attend()
        servo = Link.accept(listener)
    return loop, servo, servo.expect(PolicyProfile, 1.0, "the policy")


def test_a_policy_that_has_fallen_behind_answers_the_newest_state_alone(arm, tmp_path):
    loop, servo, profile = connected(arm, write_bundle(tmp_path / "b", arm))
    for stamp in range(5):
        servo.send(PolicyRequest(stamp, profile.token, 1, RobotState.zeros(arm).data.tobytes(), {}))
    loop.attend()
    sent = iter(servo.receive, None)
    assert [each.stamp for each in sent if isinstance(each, PolicyCommand)] == [4]


@pytest.mark.parametrize("term", ["joint_pos", {"term": "custom", "name": "own"}])
def test_a_users_term_may_read_what_it_does_not_declare(arm, tmp_path, term):
    (plugin := tmp_path / "own.py").write_text(PLUGIN)
    *_, profile = connected(arm, write_bundle(tmp_path / "b", arm, [term]), plugins=str(plugin))
    assert profile.reads_only_needs == (term == "joint_pos")
