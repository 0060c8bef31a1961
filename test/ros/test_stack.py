"""The nodes together, over DDS."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import needs
from support.bundles import write_bundle
from support.cases import Case
from support.stack import WAIT_TIMEOUT, read_bag, simreal

from simreal_deploy import Policy, Robot
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.payloads import RobotInfo

needs.module("rclpy")

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped  # noqa: E402
from std_msgs.msg import String  # noqa: E402

from simreal_deploy.ros.messages import topics  # noqa: E402

DEMO = ("--policy", "two_link_wave", "--robot", "two_link_arm")


# As if these nodes were on another host.
BY_TOPICS = """
import sys
from simreal_deploy.ros.stack import Stack
from simreal_deploy.ros.supervisor import supervise

options = {"start": True, "lockstep": True, "duration": 2.0, "record": sys.argv[1]}
plan = Stack(policy="two_link_wave", robot="two_link_arm", **options).plan()
for process in plan.processes:
    if process.name in sys.argv[2:]:
        process.command.extend(["-p", "direct:=false"])
sys.exit(supervise(plan))
"""


@pytest.mark.slow
def test_lockstep_runs_record_the_same_by_every_route(tmp_path):
    bags = [tmp_path / name for name in ("direct", "topics", "inline")]
    words = ("run", *DEMO, "--start", "--lockstep", "--duration", 2, "--record")
    remote = (sys.executable, "-c", BY_TOPICS, bags[1], "policy_node", "recorder_node")
    for done in (
        simreal(*words, bags[0]),
        simreal(*remote, program=(), environment={"SIMREAL_EXECUTOR": "single"}),
        simreal(*words, bags[2], "--inline-policy"),
    ):
        assert done.returncode == 0, done.stderr
        assert "WARN" not in done.stderr
    runs = [[each.position for each in read_bag(bag, "/joint_command/applied")] for bag in bags]
    for bag, route in zip(bags, ("direct", "topics", "direct"), strict=True):
        statuses = [each for report in read_bag(bag, "/diagnostics") for each in report.status]
        values = {pair.key: pair.value for each in statuses for pair in each.values}
        assert (values["policy_link"], values["refused_commands"]) == (route, "0")
        assert all(each.level == "ok" for each in Replay(Bag(bag, None)).run())
        for topic in ("/policy/input", "/sim/ground_truth", "/clock", "/joint_gains/applied"):
            assert len(read_bag(bag, topic)) == len(read_bag(bags[0], topic)) > 0
    assert np.ptp(runs[0], axis=0).min() > 0.5
    for other in runs[1:]:
        assert_array_equal(other, runs[0])


@pytest.mark.slow
@pytest.mark.realtime
def test_commands_go_on_while_both_nodes_hang_in_ros_and_none_is_lost(start, arm, tmp_path):
    bundle = write_bundle(tmp_path / "b", arm, rate=20)
    bag = tmp_path / "bag"
    run = start("--policy", bundle, "--robot", arm.path, "--start", "--record", bag)
    run.operator.reach("run")
    ticks = run.operator.listen("ACTION")
    # A policy of someone else's stands by, so the recorder hears ours by the topics as well.
    foreign = Profile(name="foreign", standby=True, period=1, stand={})
    profiles = topics.PROFILE.publisher(run.operator.node)
    profiles.publish(String(data=foreign.model_dump_json()))
    run.operator.wait(lambda: run.operator.node.count_subscribers("/policy/input"))
    (bridge,) = run.child("nodes.policy_node").children()
    nodes = (bridge, run.child("nodes.robot_node"))
    run.operator.wait(lambda: ticks)
    for node in nodes:
        node.suspend()
    run.operator.pause(0.3)  # six periods: five without a command are a fault
    for node in nodes:
        node.resume()
    heard = len(ticks)
    run.operator.wait(lambda: len(ticks) > heard + 10)
    run.process.terminate()
    assert run.process.wait(WAIT_TIMEOUT) == 0
    numbers = [each.data[-1] for each in read_bag(bag, "/policy/input")]
    assert numbers == list(range(max(len(numbers), 16)))


TROUBLE = """
import time
from simreal_deploy import CustomTerm

class Trouble(CustomTerm):
    name, size = "trouble", 2

    def __call__(self, state, command, last_action):
        if command[0]:
            {}
        return state.joint_pos
"""


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize(
    ("trouble", "told"), [("time.sleep(1.5)", "fault, (node|policy)_silent"), ("1 / 0", "by zero")]
)
def test_an_inline_policy_that_hangs_or_fails_ends_the_run(arm, tmp_path, trouble, told):
    (plugin := tmp_path / "trouble.py").write_text(TROUBLE.format(trouble))
    terms = [{"term": "custom", "name": "trouble"}]
    command = {"kind": "twist"}
    bundle = write_bundle(tmp_path / "b", arm, terms, 2, command=command, rate=5)
    done = simreal(
        *("run", "--policy", bundle, "--robot", arm.path, "--plugin", plugin, "--inline-policy"),
        *("--start", "--command", "1,0,0", "--duration", 30),
    )
    assert done.returncode != 0
    assert re.search(told, done.stderr)
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_public_policy_walks_and_its_recording_is_whole(tmp_path):
    case = Case("unitree_rl_lab_g1")
    bag = tmp_path / "bag"
    import_policy(case.source, case.robot, tmp_path / "bundle")
    done = simreal(
        *("run", "--policy", tmp_path / "bundle", "--robot", case.robot.path, "--start"),
        *("--command", "0.5,0,0", "--duration", 4, "--lockstep", "--record", bag),
    )
    assert done.returncode == 0, done.stderr
    assert [mode.data for mode in read_bag(bag, "/mode")][-3:] == ["run", "stopping", "passive"]
    assert max(each.pose.pose.position.x for each in read_bag(bag, "/sim/ground_truth")) > 1.4
    for topic in ("/policy/input", "/policy/observation", "/policy/action"):
        ticks = [each.data[-1] for each in read_bag(bag, topic)]
        assert ticks == list(range(max(len(ticks), 200)))  # the policy goes on through the stop
    stamps = [each.header.stamp for each in read_bag(bag, "/joint_states")]
    times = np.array([stamp.sec + 1e-9 * stamp.nanosec for stamp in stamps])
    assert np.ptp(np.diff(times[times > 0.1])) < 1e-6
    odom, truth = (read_bag(bag, topic)[-1] for topic in ("/odom", "/sim/ground_truth"))
    assert (odom.child_frame_id, odom.header.stamp) == (truth.child_frame_id, truth.header.stamp)
    assert odom.pose.pose.position.z == pytest.approx(truth.pose.pose.position.z, abs=0.002)
    assert min(odom.pose.covariance[::7].min(), odom.twist.covariance[::7].min()) > 0
    assert read_bag(bag, "/imu/odom")[-1].child_frame_id == "imu_link"
    kept = Policy.load(bag / "bundle", Robot.load(bag / "robot"))
    assert case.worst_error(kept, 20) < 1e-3


@pytest.mark.slow
@pytest.mark.realtime
def test_an_operator_steers_in_a_namespace_with_stamped_twists(start, arm, tmp_path):
    command = {"kind": "twist", "ranges": {"vx": [-1, 1]}}
    bundle = write_bundle(tmp_path / "b", arm, ["command"], 3, command=command, rate=10)
    words = ("--policy", bundle, "--robot", arm.path, "--namespace", "lab/one")
    run = start(*words, "--record", tmp_path / "bag", namespace="lab/one")
    operator = run.operator
    seen = operator.listen("OBSERVATION")
    operator.reach("passive")
    assert "needs mode stand" in operator.call("start").message
    operator.call_when_ready("stand")
    operator.call_when_ready("start")
    twist = TwistStamped()
    twist.twist.linear.x = 5.0
    twist.twist.angular.z = 0.25
    publisher = operator.node.create_publisher(TwistStamped, "cmd_vel", 1)
    timer = operator.node.create_timer(0.05, lambda: publisher.publish(twist))
    operator.wait(lambda: seen and list(seen[-1].data[:3]) == [1.0, 0.0, 0.25])
    operator.wait(lambda: publisher.get_subscription_count() == 2)  # the recorder's too
    operator.pause(0.3)
    timer.cancel()
    operator.wait(lambda: not any(seen[-1].data[:3]))
    operator.node.destroy_publisher(publisher)  # a participant has one type on a topic
    plain = operator.node.create_publisher(Twist, "cmd_vel", 1)
    twist.twist.linear.x = -0.5
    operator.node.create_timer(0.05, lambda: plain.publish(twist.twist))
    operator.wait(lambda: list(seen[-1].data[:3]) == [-0.5, 0.0, 0.25])
    for service, mode in (("estop", "fault"), ("reset", "passive")):
        assert operator.call(service).success
        operator.reach(mode)
    run.process.terminate()
    assert run.process.wait(WAIT_TIMEOUT) == 0
    assert "Traceback" not in run.output
    assert {each.linear.x for each in read_bag(tmp_path / "bag", "/lab/one/cmd_vel")} == {5, -0.5}


@pytest.mark.slow
@pytest.mark.realtime
def test_an_arm_starts_only_with_a_goal(start, arm, tmp_path):
    bundle = write_bundle(tmp_path / "b", arm, ["command"], 7, command={"kind": "pose"}, rate=10)
    operator = start("--policy", bundle, "--robot", arm.path).operator
    seen = operator.listen("OBSERVATION")
    operator.call_when_ready("stand")
    operator.wait(lambda: "a goal on goal_pose" in operator.call("start").message)
    goal = PoseStamped()
    goal.pose.position.x = 0.3
    goal.pose.orientation.z = 0.6
    goal.pose.orientation.w = 0.8
    publisher = operator.node.create_publisher(PoseStamped, "goal_pose", 1)
    operator.node.create_timer(0.05, lambda: publisher.publish(goal))
    operator.call_when_ready("start")
    operator.wait(lambda: seen)
    assert_allclose(seen[0].data[:7], [0.3, 0, 0, 0.8, 0, 0, 0.6], atol=1e-6)


@pytest.mark.slow
@pytest.mark.realtime
def test_a_second_robot_is_refused_and_a_dead_recorder_stops_nothing(start, arm, tmp_path):
    words = ("--policy", write_bundle(tmp_path / "b", arm, rate=5), "--robot", arm.path)
    run = start(*words, "--start", "--record", tmp_path / "bag")
    run.operator.reach("run")
    second = simreal("run", *words, environment=run.environment)
    assert second.returncode == 2
    assert "robot_node is already running" in second.stderr
    run.child("nodes.recorder_node").kill()
    run.operator.wait(lambda: "recorder_node ended" in run.output)
    commands = run.operator.listen("COMMAND")
    run.operator.wait(lambda: len(commands) > 5)
    assert run.operator.mode == "run"
    run.process.terminate()
    assert run.process.wait(WAIT_TIMEOUT) == 1
    assert "the recording is not whole" in run.output


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize(("node", "missing"), [("robot", "policy"), ("policy", "robot")])
def test_a_node_alone_names_the_missing_link(start, node, missing):
    parameters = ("--ros-args", "-p", "robot:=two_link_arm", "-p", "policy:=two_link_wave")
    run = start(
        *parameters, program=(sys.executable, "-m", f"simreal_deploy.ros.nodes.{node}_node")
    )
    run.operator.wait(lambda: f"no {missing}_node has appeared" in run.output)
    assert f"ROS_DOMAIN_ID {run.domain}" in run.output


@pytest.mark.slow
@pytest.mark.realtime
def test_a_policy_node_by_itself_refuses_to_bring_a_guess_to_hardware(start, arm, tmp_path):
    bundle = write_bundle(tmp_path / "b", arm, guessed="the order of its terms")
    parameters = ("--ros-args", "-p", f"robot:={arm.path}", "-p", f"policy:={bundle}")
    run = start(*parameters, program=(sys.executable, "-m", "simreal_deploy.ros.nodes.policy_node"))
    robot = topics.ROBOT_INFO.publisher(run.operator.node)
    robot.publish(String(data=RobotInfo(joint_names=arm.joint_names).encode()))
    assert run.process.wait(WAIT_TIMEOUT) == 2
    assert "its conventions are a guess" in run.output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--record", needs.ROOT / "test"), "never overwritten"),
        (("--driver", "mujco"), "did you mean 'mujoco'"),
        (("--namespace", "a b"), "no ROS name"),
        (("--command", "1,2,3"), "takes none"),
        (("--max-tilt", "60"), "give radians"),
    ],
)
def test_bad_input_gets_one_line_before_any_node_starts(words, message):
    done = simreal("run", *DEMO, *words)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
