"""Every option of a run, declared once.

The flags of `simreal run`, the launch arguments and the nodes' parameters are all generated from
these fields. To add an option, add a field that names the nodes which read it.

They are dataclasses and not pydantic models because `simreal --help` imports this module.
"""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.real_time import AUTOMATIC, RealTime
from simreal_deploy.common.share import split_paths
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.ros.config.option import Declaration, Node, Option, declarations

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot

MAX_SEED = 2**31 - 1
_CONTROL_PATH = Node.ROBOT | Node.POLICY  # commands pass through these nodes


def _require(valid: Callable[[float], bool], remedy: str) -> Callable[[float], None]:
    def check(value: float) -> None:
        if not valid(value):
            raise InputError(f"is {value:.12g}; give {remedy}")

    return check


_positive = _require(lambda value: 0 < value < math.inf, "a number above zero")
_fraction = _require(lambda value: 0 < value <= 1, "a fraction above 0, up to 1")
_tilt = _require(lambda value: 0 < value <= round(math.pi, 4), "radians above 0, up to 3.14")
_seed = _require(lambda value: 0 <= value <= MAX_SEED, f"a whole number from 0 to {MAX_SEED}")
_cap = _require(lambda value: 0.01 <= value < 1e9, "GiB, from 0.01 up")
_port = _require(lambda value: 0 <= value < 2**16, "a port up to 65535, or 0 for any free one")


def _layout(name: str) -> None:
    from simreal_deploy.teleop.layouts import check_choice  # it imports NumPy

    check_choice(name)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Each value is checked when it is built. `Stack.plan` checks what needs the files."""

    policy: Annotated[
        str,
        Option(
            "A bundle's folder, or a shipped name.", Node.POLICY | Node.RECORDER, "[NAME=]BUNDLE"
        ),
    ]
    robot: Annotated[
        str,
        Option("A robot.yaml, an MJCF or URDF file, or a shipped name.", Node.ALL, "ROBOT"),
    ]
    also: Annotated[
        str | Sequence[str],
        Option("More to switch to.", metavar="[NAME=]BUNDLE", flag=None, separator=os.pathsep),
    ] = ""
    then: Annotated[
        str, Option("The policy that takes over when a motion ends.", Node.POLICY, "NAME")
    ] = ""
    chords: Annotated[
        str,
        Option(
            "The buttons that switch to a policy, such as kick=r1+up.",
            Node.POLICY,
            "NAME=CHORD",
            flag="--chord",
            separator=" ",
        ),
    ] = ""
    first_run: Annotated[
        float,
        Option("Of torque, speed and velocity, such as 0.5.", _CONTROL_PATH, "FRACTION", _fraction),
    ] = 1.0
    max_tilt: Annotated[
        float,
        Option(
            "Overrides the robot file's guard.max_tilt; 3.14 switches the fall check off.",
            Node.ROBOT | Node.RECORDER,
            "RAD",
            _tilt,
            zero_is_unset=True,
        ),
    ] = 0.0
    driver: Annotated[
        str,
        Option(
            "mujoco, unitree, feetech, dynamixel, can, ros2_control, or your FILE.py.", Node.ROBOT
        ),
    ] = "mujoco"
    model: Annotated[
        str, Option("An MJCF or URDF file, for the robot's own.", Node.ALL, "FILE")
    ] = ""
    emulate: Annotated[
        bool, Option("Start the driver's emulator, and use it as the robot.", Node.ROBOT)
    ] = False
    mishaps: Annotated[
        str,
        Option(
            "What the emulator does wrong, such as drop=0.05 or silent@8.",
            Node.ROBOT,
            flag="--mishap",
            separator=" ",
        ),
    ] = ""
    world: Annotated[
        str,
        Option("A world.yaml, or a shipped name.", Node.ROBOT | Node.RECORDER, "WORLD"),
    ] = ""
    seed: Annotated[int, Option("Draws the world.", Node.ROBOT, check=_seed)] = 0
    cameras: Annotated[
        str,
        Option(
            "Read an image from this topic, even in simulation.",
            Node.POLICY,
            "NAME=TOPIC",
            flag="--camera",
            separator=" ",
        ),
    ] = ""
    record: Annotated[str, Option("A new folder to record to.", Node.RECORDER, "DIR")] = ""
    record_runs: Annotated[
        str, Option("Record each run to a new, time-stamped folder in it.", Node.RECORDER, "DIR")
    ] = ""
    record_runs_gib: Annotated[
        float, Option("Its cap; the oldest recordings are deleted.", Node.RECORDER, "GIB", _cap)
    ] = 10.0
    record_faults: Annotated[
        str,
        Option("On hardware, where the seconds before a fault are kept.", Node.ROBOT, "DIR"),
    ] = ""
    start: Annotated[bool, Option("Stand up and start unasked. Not on hardware.", Node.ROBOT)] = (
        False
    )
    command: Annotated[
        str, Option("Such as 0.5,0,0. It holds until an operator sends another.", Node.POLICY)
    ] = ""
    commands: Annotated[
        str, Option("A CSV file of commands, played from `start`.", Node.POLICY, "FILE")
    ] = ""
    duration: Annotated[
        float,
        Option("End after this many s of policy.", Node.ROBOT, check=_positive, zero_is_unset=True),
    ] = 0.0
    lockstep: Annotated[
        bool, Option("The simulator waits for each command: repeatable.", Node.ROBOT)
    ] = False
    namespace: Annotated[str, Option("Of the nodes, topics and services.")] = ""
    provider: Annotated[str, Option("onnxruntime's execution provider.", Node.POLICY)] = "cpu"
    plugins: Annotated[
        str,
        Option(
            "A Python file with your own terms; it is run.",
            Node.POLICY,
            "FILE",
            flag="--plugin",
            separator=os.pathsep,
        ),
    ] = ""
    stamped_cmd_vel: Annotated[
        bool,
        Option(
            "Publish and record cmd_vel as TwistStamped; both types are read.",
            _CONTROL_PATH | Node.RECORDER | Node.VIEW,
        ),
    ] = False
    view: Annotated[bool, Option("Serve a live page on 127.0.0.1.")] = False
    view_port: Annotated[int, Option("The page's port; 0 for any.", Node.VIEW, check=_port)] = 8080
    twin: Annotated[bool, Option("Keep a simulation in step, and warn of a gap.")] = False
    twin_world: Annotated[
        str,
        Option(
            "What the twin knows, such as identify's result.",
            _CONTROL_PATH | Node.RECORDER | Node.TWIN,
            "WORLD",
        ),
    ] = ""
    estimator: Annotated[
        str,
        Option("The twin's online estimator, or a path to one.", Node.TWIN, "NAME"),
    ] = ""
    follow_twin: Annotated[
        bool, Option("The policy drives a twin; a fixed robot follows it.", Node.POLICY)
    ] = False
    twin_leash: Annotated[
        float,
        Option(
            "How far that twin may lead a joint.", Node.POLICY, "RAD", _positive, zero_is_unset=True
        ),
    ] = 0.0
    tf: Annotated[bool, Option("Publish TF and robot_description.", Node.ROBOT)] = True
    odom_tf: Annotated[bool, Option("Publish the transform from odom to the base.", Node.ROBOT)] = (
        True
    )
    gamepad: Annotated[
        str, Option("Of the topic joy: auto, off, xbox, ...", Node.ROBOT, "LAYOUT", _layout)
    ] = "auto"
    priority: Annotated[
        int,
        Option("Real-time, or 0 for none; -1 is 49, but none in MuJoCo.", _CONTROL_PATH, "N"),
    ] = AUTOMATIC
    lock_memory: Annotated[
        bool, Option("Keep the loop's memory from being paged out.", _CONTROL_PATH)
    ] = False
    cpus: Annotated[
        str, Option("The servo process's CPU, then any for the nodes.", _CONTROL_PATH, "LIST")
    ] = ""
    inline_policy: Annotated[
        bool, Option("Run the policy in robot_node: less memory, but less isolated.", Node.ROBOT)
    ] = False
    hanging: Annotated[bool, Option("The real robot's base is fixed, clear of the ground.")] = False
    lan: Annotated[bool, Option("Let other hosts see and command the robot.")] = False

    def __post_init__(self) -> None:
        for name, declaration in declarations(type(self)).items():
            declaration.check(getattr(self, name))
        self.real_time.check(lockstep=self.lockstep)
        if self.record and self.record_runs:
            raise InputError("is given with `record`; keep one of the two", field="record_runs")

    @property
    def records(self) -> bool:
        return bool(self.record or self.record_runs)

    @property
    def runs_cap(self) -> int:
        """Bytes."""
        return round(self.record_runs_gib * 2**30)

    def load_robot(self) -> "Robot":
        from simreal_deploy.robot.robot import Robot  # it imports MuJoCo

        return Robot.load(self.robot, self.model, self.max_tilt)

    @property
    def bundles(self) -> tuple[str, ...]:
        """Of each policy, without its name."""
        from simreal_deploy.ros.config.policies import NamedPolicy  # it imports onnxruntime

        others = split_paths(self.also) if isinstance(self.also, str) else self.also
        return tuple(NamedPolicy.parse(text).bundle for text in (self.policy, *others))

    @property
    def driver_config(self) -> DriverConfig:
        return DriverConfig(*(getattr(self, name) for name in DriverConfig._fields))

    @property
    def real_time(self) -> RealTime:
        return RealTime(*(getattr(self, name) for name in RealTime._fields))


@dataclass(frozen=True, kw_only=True)
class NodeOptions(RunOptions):
    """Adds the parameters that have no flag or launch argument."""

    wait_for_recorder: Annotated[
        bool, Option("An automatic start waits for recorder_node.", Node.ROBOT)
    ] = False
    wait_for_twin: Annotated[
        bool, Option("An automatic start waits for twin_node.", Node.ROBOT)
    ] = False
    wait_for_policies: Annotated[
        int, Option("An automatic start waits for this many policies.", Node.ROBOT)
    ] = 1
    task: Annotated[
        str,
        Option(
            "Whose objects a simulator or an emulator has.",
            Node.ROBOT,
            "BUNDLE",
            separator=os.pathsep,
        ),
    ] = ""
    standby: Annotated[bool, Option("The policy runs only once switched to.", Node.POLICY)] = False
    direct: Annotated[
        bool,
        Option(
            "Reach a servo process on this host directly, not by the topics.",
            Node.POLICY | Node.RECORDER,
        ),
    ] = True
    split_mib: Annotated[
        int, Option("MiB after which a new file starts.", Node.RECORDER, check=_positive)
    ] = 1024

    @property
    def bundles(self) -> tuple[str, ...]:
        return tuple(split_paths(self.task))


def parameters_of(nodes: Node) -> list[Declaration]:
    """The parameters that any of these nodes declares."""
    return [each for each in declarations(NodeOptions).values() if each.option.nodes & nodes]
