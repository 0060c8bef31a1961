# ruff: noqa: E402
"""The driver against a controller played by hand, and against its emulator."""

import contextlib
import math
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support import needs
from support.hardware.ros2_control import SETTINGS, write_robot
from support.stack import WAIT_TIMEOUT, new_domain

needs.module("rclpy")

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.msg import State, TransitionEvent
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from simreal_deploy import RobotState
from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.ros.config.network import NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.ros2_control.activity import PolledService, failed_components
from simreal_deploy.ros.ros2_control.joint_reader import JointReader

PATIENT = {"state_timeout": 0.5}


@pytest.fixture
def stack(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(new_domain()))
    monkeypatch.setenv(NAMESPACE_VARIABLE, f"/bench_{time.time_ns()}")
    with contextlib.ExitStack() as stack:
        yield stack


def until(condition):
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def pd(target, kp=(10, 10), kd=(1, 1)):
    return MotorCommand(np.array([target, (0, 0), (0, 0), kp, kd], dtype=float))


class Controller:
    """The shoulder is at 0.1 and moves at 0.5; the elbow rests at -0.2."""

    def __init__(self, stack, interface, joints=("elbow", "shoulder")):
        self.ros = stack.enter_context(
            contextlib.closing(EmbeddedNode("arm_controller", emulated=False))
        )
        node = self.ros.node
        self.commands = []
        self.talking = True
        self._parameters = {"joints": list(joints), "interface_name": interface}
        self.subscription = node.create_subscription(
            Float64MultiArray, "~/commands", lambda m: self.commands.append(list(m.data)), 100
        )
        node.create_service(GetParameters, "~/get_parameters", self._tell)
        self._states = node.create_publisher(JointState, "joint_states", 1)
        node.create_timer(0.01, self._broadcast)
        self._stop = threading.Event()
        thread = threading.Thread(target=self._spin)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._stop.set)

    def _spin(self):
        while not self._stop.is_set():
            self.ros.spin(0.02)

    def _tell(self, request, response):
        values = [Parameter(name, value=self._parameters[name]) for name in request.names]
        response.values = [each.get_parameter_value() for each in values]
        return response

    def _broadcast(self):
        if self.talking:
            self._states.publish(
                joint_state(["elbow", "shoulder"], [-0.2, 0.1], [0.0, 0.5], effort=[1.0, 2.0])
            )

    def gets(self, driver, command, expected):
        def arrived():
            with contextlib.suppress(DriverError):
                driver.read(RobotState.zeros(driver.robot))
            driver.write(command)
            return self.commands and np.allclose(self.commands[-1], expected)

        until(arrived)


def joint_state(names, position, velocity=(), seconds=0, **more):
    message = JointState(name=names, position=position, velocity=velocity, **more)
    message.header.stamp.sec = seconds
    return message


def driver_for(stack, folder, interface):
    driver = make_driver("ros2_control", write_robot(folder, interface, guard=PATIENT))
    stack.callback(driver.close)
    return driver


def failures(driver):
    return " ".join(each.text for each in driver.inspect() if each.level == "failure")


def fault_codes(driver):
    """None without a state."""
    state = RobotState.zeros(driver.robot)
    with contextlib.suppress(DriverError):
        return state.joint_fault.tolist() if driver.read(state) else None


def fails(driver, words):
    with pytest.raises(DriverError, match=words):
        until(lambda: driver.read(RobotState.zeros(driver.robot)) is None)


@pytest.mark.parametrize(
    ("settings", "keys", "words"),
    [
        ({"interface": "velocity", "controller": "c"}, {}, "interface: velocity is refused"),
        ({"controller": "c"}, {}, "interface: is missing"),
        ({"interface": "position"}, {}, "either `controller`"),
        ({"interface": "position", "controller": "a b"}, {}, "controller: 'a b' is no ROS name"),
        ({"interface": "effort", "controller": "c"}, {}, "may_go_limp"),
        (SETTINGS["position"], {"safe_state": "damping"}, "neither damp nor go limp"),
        ({"interface": "position", "command_topic": "joint_command"}, {}, "bypass the guard"),
    ],
)
def test_what_cannot_be_made_safe_is_refused(tmp_path, settings, keys, words):
    robot = write_robot(tmp_path, drivers={"ros2_control": settings}, **keys)
    with pytest.raises(InputError, match=f"robot.yaml: drivers.ros2_control.*{words}"):
        make_driver("ros2_control", robot)


def test_joints_are_gathered_by_name_from_several_publishers(arm):
    joints = JointReader(arm, wrapped=False, effort=False)
    assert not joints.take(joint_state(["wheel"], [9.0]), 0, 1.0)
    joints.take(joint_state(["wheel", "elbow"], [9.0, 0.2], [9.0, 2.0], 7), 0, 1.0)
    joints.take(joint_state(["shoulder"], [0.1], [1.0], 7), 0, 2.0)
    joints.take(joint_state(["shoulder"], [math.nan], [5.0], 8), 0, 3.0)
    assert joints.state.data[:4].tolist() == [0.1, 0.2, 1.0, 2.0]
    assert joints.times.tolist() == [2.0, 1.0]


@pytest.mark.parametrize("velocity", [[], [math.nan]])
def test_a_missing_velocity_is_differentiated_across_a_wrap(arm, velocity):
    joints = JointReader(arm, wrapped=True, effort=False)
    joints.take(joint_state(["elbow"], [6.2], velocity, 1), 0, 1.0)
    assert np.isinf(joints.times).all()  # no zero stands in for the first
    joints.take(joint_state(["elbow"], [6.4 - 2 * math.tau], velocity, 3), 0, 2.0)
    assert (joints.state.joint_pos[1], joints.state.joint_vel[1]) == pytest.approx((6.4, 0.1))
    assert joints.differentiated.tolist() == [False, True]


def test_a_promised_effort_must_be_there(arm):
    joints = JointReader(arm, wrapped=False, effort=True)
    joints.take(joint_state(["elbow"], [0.2], [0.0]), 0, 1.0)
    assert np.isinf(joints.times).all()
    assert "measures_effort" in joints.warnings[1]


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("interface", "joints", "words"),
    [
        ("effort", ["elbow", "shoulder"], "commands effort, but the robot file says position"),
        ("position", ["elbow"], "does not command shoulder"),
        ("position", ["elbow", "shoulder", "grip"], "also commands grip"),
    ],
)
def test_a_controller_that_does_not_fit_is_not_engaged(stack, tmp_path, interface, joints, words):
    Controller(stack, interface, joints)
    driver = driver_for(stack, tmp_path, "position")
    driver.open()
    assert words in failures(driver)
    with pytest.raises(DriverError, match=words):
        driver.engage()


@pytest.mark.realtime
def test_effort_is_the_pd_law_and_only_zero_is_left_in_force(stack, tmp_path):
    controller = Controller(stack, "effort")
    driver = driver_for(stack, tmp_path, "effort")
    driver.open()
    driver.engage()
    controller.gets(driver, pd([0.3, 0.1]), [3.0, 1.5])
    controller.gets(driver, pd([9.0, -9.0]), [-5.0, 10.0])
    controller.talking = False
    controller.gets(driver, pd([0.3, 0.1]), [0.0, 0.0])
    controller.talking = True
    controller.gets(driver, pd([0.3, 0.1]), [3.0, 1.5])
    driver.close()
    until(lambda: controller.commands[-1] == [0.0, 0.0])


@pytest.mark.realtime
def test_a_joint_without_stiffness_keeps_its_target(stack, tmp_path):
    controller = Controller(stack, "position")
    driver = driver_for(stack, tmp_path, "position")
    driver.open()
    driver.engage()
    controller.gets(driver, pd([0.3, 1.0], kp=(10, 0)), [-0.2, 0.3])
    controller.gets(driver, pd([1.0, 0.4], kp=(0, 10)), [0.4, 0.3])
    assert [0.4, 1.0] not in controller.commands


@pytest.mark.realtime
def test_a_rival_is_a_fault_but_the_takeover_and_an_onlooker_are_not(stack, tmp_path):
    controller = Controller(stack, "effort")
    driver, takeover, onlooker = (driver_for(stack, tmp_path, "effort") for _ in range(3))
    takeover.stand_by()
    driver.open()
    until(lambda: driver._ros.node.count_publishers("arm_controller/commands"))
    assert not failures(driver)
    driver.engage()
    onlooker.open()
    until(lambda: "also publishes" in failures(onlooker))
    assert not failures(driver)
    controller.ros.node.create_publisher(Float64MultiArray, "~/commands", 1)
    fails(driver, "also publishes on .*/arm_controller/commands")
    takeover.take_over()
    controller.gets(takeover, pd([0, 0], kp=(0, 0), kd=(2, 2)), [0.0, -1.0])


@pytest.mark.realtime
def test_a_rival_on_this_host_is_refused_before_dds_has_told_of_it(stack, tmp_path, monkeypatch):
    Controller(stack, "effort")
    first, second = (driver_for(stack, tmp_path, "effort") for _ in range(2))
    for driver in (first, second):
        driver.open()
    first.engage()
    monkeypatch.setattr(second._port, "rivals", lambda: "")
    with pytest.raises(DriverError, match="another run on this computer commands"):
        second.engage()
    first.close()
    second.engage()


@pytest.mark.realtime
def test_no_run_begins_while_the_takeover_is_at_work(stack, tmp_path):
    controller = Controller(stack, "effort")
    takeover, second = (driver_for(stack, tmp_path, "effort") for _ in range(2))
    takeover.take_over()
    controller.gets(takeover, pd([0.3, 0.1]), [3.0, 1.5])
    second.open()
    with pytest.raises(DriverError, match="another run on this computer commands"):
        second.engage()


@pytest.mark.realtime
def test_a_reloaded_controller_is_not_trusted_to_have_the_same_order(stack, tmp_path):
    driver = driver_for(stack, tmp_path, "position")
    with contextlib.ExitStack() as first:
        Controller(first, "position")
        driver.open()
        driver.engage()
    Controller(stack, "position", ["shoulder", "elbow"])
    fails(driver, "has gone or was reloaded")


@pytest.mark.realtime
@pytest.mark.parametrize("interface", ["position", "isaac"])
def test_the_emulated_arm_follows_and_a_mute_joint_is_named(stack, tmp_path, interface):
    robot = write_robot(tmp_path, interface, guard=PATIENT)
    interface = RobotInterface(DriverConfig(str(robot.path), "ros2_control", emulate=True))
    stack.callback(interface.close)
    interface.open()
    assert interface.topics[0].startswith("sim/")
    assert not failures(interface.driver)
    interface.driver.engage()
    state = RobotState.zeros(robot)

    def arrived():
        interface.write(pd([-0.6, 0.9]))
        return interface.read(state, 0.0) and np.allclose(state.joint_pos, [-0.6, 0.9], atol=0.1)

    until(arrived)
    interface.emulation.suffer(mute="elbow")
    fails(interface.driver, "no fresh state of elbow")
    if interface.topics == ["sim/joint_states"]:
        interface.emulation.suffer(mute="")
        until(lambda: fault_codes(interface.driver) == [0, 0])
        interface.emulation.suffer(inactive=True)
        fails(interface.driver, "arm_controller is inactive")
        interface.emulation.suffer(inactive=False)
        until(lambda: fault_codes(interface.driver) == [0, 0])
        interface.emulation.suffer(fail="elbow")
        fails(interface.driver, "is inactive|hardware .* has stopped")
        until(lambda: "has stopped: none is active" in failures(interface.driver))


def manager(controller, namespace, state):
    """It reports as Jazzy's does: on the one /diagnostics, and without its namespace."""
    home = controller.ros.node
    node = rclpy.create_node("controller_manager", namespace=namespace, context=home.context)
    reports = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    status = DiagnosticStatus(
        name="controller_manager: Controllers Activity",
        values=[KeyValue(key="arm_controller.state", value=state)],
    )
    return node, home.create_timer(0.02, lambda: reports.publish(DiagnosticArray(status=[status])))


@pytest.mark.realtime
def test_an_inactive_controller_is_refused_and_then_a_fault(stack, tmp_path):
    controller = Controller(stack, "position")
    node = controller.ros.node
    events = node.create_publisher(TransitionEvent, "~/transition_event", 10)
    _ours, reporting = manager(controller, node.get_namespace(), "inactive")
    driver = driver_for(stack, tmp_path, "position")
    driver.open()
    until(lambda: "arm_controller is inactive" in failures(driver))
    with pytest.raises(DriverError, match="switch_controllers --activate arm_controller"):
        driver.engage()

    # From here on, only another robot's manager says `inactive`.
    reporting.cancel()
    _theirs = manager(controller, "/another_robot", "inactive")
    until(lambda: driver._ros.node.count_publishers("/diagnostics") == 2)

    def becomes(state, condition):
        event = TransitionEvent(goal_state=State(label=state))
        until(lambda: events.publish(event) or condition())

    becomes("active", lambda: not failures(driver))
    driver.engage()
    time.sleep(0.1)
    assert not failures(driver)
    events.publish(TransitionEvent(goal_state=State(label="deactivating")))
    fails(driver, "arm_controller is inactive")
    until(lambda: fault_codes(driver) == [1, 1])
    with pytest.raises(DriverError, match="is inactive"):
        driver.recover()
    becomes("active", lambda: fault_codes(driver) == [0, 0])
    driver.recover()

    node.create_service(Trigger, "~/ask", lambda _, reply: Trigger.Response(message="here"))
    heard = []
    service = PolledService(
        driver._ros.node, Trigger, "arm_controller/ask", lambda *x: heard.append(x)
    )
    until(lambda: service.poll() or service.answered)
    assert heard[0][0].message == "here"
    assert heard[0][1] == pytest.approx(time.time_ns(), abs=1e9 * WAIT_TIMEOUT)


def test_only_a_stopped_component_of_our_own_joints_counts():
    def component(name, state, interface):
        interfaces = [SimpleNamespace(name=interface)]
        return SimpleNamespace(name=name, state=State(label=state), command_interfaces=interfaces)

    components = [
        component("upper", "active", "shoulder/position"),
        component("lower", "unconfigured", "elbow/position"),
        component("base", "inactive", "wheel/velocity"),
    ]
    ours = {"shoulder/position", "elbow/position"}
    assert failed_components(components, ours) == ["lower is unconfigured"]
