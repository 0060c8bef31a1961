"""The entry `drivers.ros2_control` of a robot file."""

from collections.abc import Mapping
from typing import Any, Literal

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.schema import Section, parse
from simreal_deploy.drivers.topic_sensors import check_name
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.messages import topics


class ControlSettings(Section):
    interface: Literal["position", "effort"]
    """What is commanded. With a controller, its `interface_name`."""
    controller: str | None = None
    """A forward command controller's node. Set this or `command_topic`."""
    manager: str | None = None
    """Its controller manager's node. Unset: `controller_manager`, beside the controller."""
    command_topic: str | None = None
    """A topic that takes sensor_msgs/JointState by name, as Isaac Sim's does."""
    state_topic: str = "joint_states"
    measures_effort: bool = False
    """The states' `effort` is a measured torque. Unset: it is not read."""
    wraps: bool | None = None
    """Hinges' positions jump by whole turns. Unset: with `command_topic` only."""
    may_go_limp: bool = False
    """Accept that over effort, a robot whose safe state is `hold` gets no torque without states."""
    emulated: bool = False
    """Every name is under `sim/`. The emulator sets it."""

    @property
    def commands(self) -> str:
        return self.command_topic or f"{self.controller}/commands"

    @property
    def manager_node(self) -> str:
        namespace, slash, _ = str(self.controller).rpartition("/")
        return self.manager or f"{namespace}{slash}controller_manager"

    @property
    def wrapped(self) -> bool:
        return self.controller is None if self.wraps is None else self.wraps


def read_settings(robot: Robot, given: Mapping[str, Any]) -> ControlSettings:
    """Refuses what could not be left in the robot's safe state."""
    if given.get("interface") == "velocity":
        problem = "velocity is refused: it carries no gains, and a lost link leaves joints turning"
        raise InputError(f"{problem}; use position or effort", field="interface")
    settings = parse(ControlSettings, dict(given))
    if (settings.controller is None) == (settings.command_topic is None):
        raise InputError("needs either `controller`, or for Isaac Sim `command_topic`; set one")
    for key in ("controller", "manager", "command_topic", "state_topic"):
        if (name := getattr(settings, key)) is not None:
            with located(field=key):
                check_name(name)
    refuse_own_topic(robot, settings, "")
    stated = zip(robot.joint_names, robot.settings, strict=True)
    if geared := [name for name, each in stated if each.transmission not in (None, 1)]:
        raise InputError(
            "ros2_control and Isaac Sim speak in the joints' own units, so a `transmission` would "
            f"count twice; remove that of {listed(geared)}",
            file=robot.path,
            field="joints",
        )
    if settings.interface == "position" and robot.safe_state != "hold":
        problem = "a position controller can neither damp nor go limp"
        raise InputError(f"{problem}; set `safe_state: hold`, or use effort", field="interface")
    if settings.interface == "effort" and robot.safe_state == "hold" and not settings.may_go_limp:
        raise InputError(
            "over effort nothing holds the joints if the states stop, or after the run, when an "
            "arm is parked; use position, or accept that with `may_go_limp: true`",
            field="interface",
        )
    return settings


def refuse_own_topic(robot: Robot, settings: ControlSettings, namespace: str) -> None:
    """`namespace` is robot_node's, ending in a slash; empty while that is not known."""
    name = (settings.command_topic or "").removeprefix(namespace)
    if name in (topics.COMMAND.name, topics.APPLIED_COMMAND.name, topics.JOINT_STATES.name):
        raise InputError(
            f"{settings.command_topic} is one of our own topics, so the robot would bypass the "
            "guard; rename it at the robot, or write it with a leading / and run with --namespace",
            file=robot.path,
            field="drivers.ros2_control.command_topic",
        )
