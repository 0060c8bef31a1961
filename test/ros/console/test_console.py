"""The keys and the status, in a real pseudo-terminal."""

import contextlib
import itertools
import shlex
import signal
import termios

import psutil
import pytest
from support import needs
from support.bundles import write_bundle
from support.hardware import feetech
from support.stack import SIMREAL, WAIT_TIMEOUT, Operator, new_domain, simreal
from support.terminal import Terminal

from simreal_deploy.common.link import Link
from simreal_deploy.ros.config.claim import address_of
from simreal_deploy.servo.messages import Request

needs.module("rclpy")


@pytest.fixture
def words(arm, tmp_path):
    """For a policy that observes its command."""
    command = {"kind": "twist", "ranges": {"vx": [-1, 2]}}
    bundle = write_bundle(tmp_path / "b", arm, ["command"], 3, command=command, rate=4)
    return ["--policy", str(bundle), "--robot", str(arm.path)]


@pytest.fixture
def open_terminal():
    with contextlib.ExitStack() as stack:

        def open_terminal(*command, **environment):
            domain = new_domain()
            terminal = Terminal(command, {"ROS_DOMAIN_ID": str(domain)} | environment)
            stack.callback(terminal.close)
            return terminal, stack.enter_context(contextlib.closing(Operator(domain)))

        yield open_terminal


def type_until(terminal, operator, keys, done):
    """For `stand` and `start`, which are refused until the nodes and the robot are ready."""
    assert not set(keys) & set("0 "), "a stop must work the first time"
    operator.wait(lambda: terminal.type(*keys) or operator.pause(0.1) or done())


@pytest.mark.slow
@pytest.mark.realtime
def test_keys_drive_the_robot_and_nothing_else_does(open_terminal, words):
    terminal, operator = open_terminal(*SIMREAL, "run", *words, "--policy", f"other={words[1]}")
    seen = operator.listen("OBSERVATION")
    active = operator.listen("ACTIVE_POLICY")
    operator.reach("passive")
    operator.wait(lambda: "PASSIVE" in terminal.text and "n/p policy" in terminal.text)
    terminal.type("1\n", "\x1b[200~1\x1b[201~", "\n", "\x1b[1~", "\n", "\x1a")
    operator.wait(lambda: "Ctrl-Z would take the stop key away" in terminal.text)
    assert operator.mode == "passive"
    type_until(terminal, operator, "2\n", lambda: "start needs mode stand" in terminal.text)
    type_until(terminal, operator, "1\n", lambda: operator.mode == "stand")
    type_until(terminal, operator, "2\n", lambda: " RUN " in terminal.text)
    terminal.type(*"www")
    operator.wait(lambda: seen and seen[-1].data[0] == pytest.approx(0.6))
    operator.wait(lambda: "command  vx +0.60" in terminal.text)

    terminal.answering = False  # as when a connection drops without a word
    operator.wait(lambda: seen[-1].data[0] == 0 and "does not respond" in terminal.text)
    terminal.answering = True
    terminal.type("n", "\n")
    operator.wait(lambda: active[-1].data == "other")

    termios.tcflow(terminal.slave, termios.TCOOFF)
    terminal.type("0")
    operator.reach("passive")
    children = psutil.Process(terminal.process.pid).children()
    robot_node = next(each for each in children if "robot_node" in " ".join(each.cmdline()))
    robot_node.suspend()
    terminal.type(" ")
    servo = Link.connect(address_of("servo", "", str(operator.node.context.get_domain_id())))

    def servos_mode():
        servo.send(Request(0, "release"))  # at rest it does nothing
        return servo.receive(WAIT_TIMEOUT).text

    operator.wait(lambda: servos_mode() == "in fault")
    robot_node.resume()
    operator.reach("fault")
    termios.tcflow(terminal.slave, termios.TCOON)
    operator.wait(lambda: "fault    estop: an operator called estop" in terminal.text)
    terminal.type("\x03")
    assert terminal.process.wait(WAIT_TIMEOUT) == 1
    operator.wait(lambda: "ended in fault" in terminal.text and terminal.restored)


@pytest.mark.slow
@pytest.mark.realtime
def test_on_an_emulator_nothing_walks_on_behind_a_terminal_that_only_answers(
    open_terminal, tmp_path
):
    needs.module("serial")
    guard = {"stand_time": 0.2, "state_timeout": 0.4, "servo_timeout": 0.4}
    robot = feetech.write_robot(tmp_path / "arm", guard=guard)
    bundle = write_bundle(tmp_path / "b", robot, ["command"], 3, command={"kind": "twist"}, rate=4)
    (file := tmp_path / "c.csv").write_text("time,vx,vy,wz\n0,0.1,0,0\n0.25,0.2,0,0\n99,0,0,0\n")
    words = ("--policy", bundle, "--robot", robot.path, "--driver", "feetech", "--emulate")
    terminal, operator = open_terminal(*SIMREAL, "run", *words, "--commands", file)
    seen = operator.listen("OBSERVATION")
    operator.call_when_ready("stand")
    operator.call_when_ready("start")
    operator.wait(lambda: len(seen) > 2 and "commands waits for an operator" in terminal.text)
    terminal.type("\n")
    operator.wait(lambda: "since the operator has left" in terminal.text and not seen[-1].data[0])
    played = [speed for speed, _ in itertools.groupby(each.data[0] for each in seen)]
    assert played == pytest.approx([0, 0.1, 0.2, 0])
    terminal.type("w")
    operator.wait(lambda: seen[-1].data[0] == pytest.approx(0.05))
    operator.wait(lambda: "no key for 3 s" in terminal.text and not seen[-1].data[0])


@pytest.mark.slow
@pytest.mark.realtime
def test_space_is_not_lost_behind_a_call_that_hangs(open_terminal, words):
    terminal, operator = open_terminal(*SIMREAL, "run", *words)
    type_until(terminal, operator, "2\n", lambda: "start needs mode stand" in terminal.text)
    robot_node = terminal.child("nodes.robot_node")
    robot_node.suspend()
    terminal.type("r", " ")
    operator.wait(lambda: "not confirmed yet" in terminal.text)
    robot_node.resume()
    operator.reach("fault")
    terminal.hang_up()
    assert terminal.process.wait(WAIT_TIMEOUT) == 1


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize(("flags", "kind"), [(["--no-console"], "xterm"), ([], "dumb")])
def test_without_the_console_ctrl_s_still_blocks_no_node(open_terminal, words, flags, kind):
    terminal, operator = open_terminal(*SIMREAL, "run", *words, *flags, TERM=kind)
    operator.wait(lambda: "mode: passive" in terminal.text)
    terminal.type("\x13")
    for service, mode in (("estop", "fault"), ("reset", "passive")):
        assert operator.call(service).success
        operator.reach(mode)
    assert "estop" not in terminal.text
    terminal.type("\x11", "\x03")
    assert terminal.process.wait(WAIT_TIMEOUT) == 0
    operator.wait(lambda: "estop" in terminal.text and "ended in passive" in terminal.text)
    assert b"\x1b" not in terminal.raw


@pytest.mark.slow
@pytest.mark.realtime
def test_a_background_job_leaves_the_terminal_alone_until_fg(open_terminal, words):
    job = shlex.join([*SIMREAL, "run", *words])
    terminal, operator = open_terminal("bash", "-mc", f"{job} & read; fg")
    operator.wait(lambda: "mode: passive" in terminal.text)
    assert terminal.restored
    assert "SPACE" not in terminal.text
    terminal.type("\n")
    operator.wait(lambda: "SPACE stops" in terminal.text)
    terminal.type(" ")
    operator.reach("fault")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_console_attaches_and_leaves_the_robot_running(start, words):
    options = ("--namespace", "lab/one")
    run = start(*words, *options, "--start", "--stamped-cmd-vel", namespace="lab/one")
    operator = run.operator
    seen = run.operator.listen("OBSERVATION")
    with contextlib.closing(Terminal([*SIMREAL, "console", *options], run.environment)) as terminal:
        operator.wait(lambda: " RUN " in terminal.text and "w/s" in terminal.text)
        terminal.type("s")
        operator.wait(lambda: seen and seen[-1].data[0] == pytest.approx(-0.1))
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.process.wait(WAIT_TIMEOUT) == 0
        operator.wait(lambda: seen[-1].data[0] == 0 and terminal.restored)
    assert operator.mode == "run"
    assert "\x1b" not in run.output


def test_a_console_without_a_terminal_is_refused():
    done = simreal("console")
    assert (done.returncode, "needs a terminal" in done.stderr) == (2, True)
