"""What both launch files describe."""

import contextlib
import os
from typing import Any

from launch import LaunchDescription
from launch.actions import EmitEvent, LogInfo, OpaqueFunction, RegisterEventHandler, TimerAction
from launch.event_handlers import OnShutdown
from launch.events import matches_action
from launch.events.process import ShutdownProcess, SignalProcess
from launch_ros.actions import Node

from simreal_deploy import _ADDED_VARIABLES
from simreal_deploy.common.errors import Exit, SimrealError
from simreal_deploy.common.signals import refuse_suspension
from simreal_deploy.ros import launch_arguments
from simreal_deploy.ros.given_options import REQUIRED_OPTIONS, plan_run
from simreal_deploy.ros.shutdown import PARENT_VARIABLE, ShutdownDeadline
from simreal_deploy.ros.stack import LaunchPlan

_NEVER = "1e9"  # s, in place of launch's own timeouts, which know nothing of a stop
_POLL = 0.2  # s


def describe(driver: str | None) -> LaunchDescription:
    """`driver` is the default one; with None, the user has to name it."""
    _withdraw_variables()
    start = OpaqueFunction(function=_actions, kwargs={"simulated": driver is not None})
    return LaunchDescription([*launch_arguments.declare(driver), start])


def _withdraw_variables() -> None:
    """Those that importing the package has set. The user's nodes would inherit them."""
    for name in _ADDED_VARIABLES:
        os.environ.pop(name, None)


def _actions(context: Any, *, simulated: bool) -> list[Any]:
    os.environ.update(_ADDED_VARIABLES)  # planning loads the policy
    try:
        given = launch_arguments.take(context)
        _, plan = plan_run(
            given.options,
            given.file,
            file_is_optional=given.file_is_inherited,
            outer=context.launch_configurations.get("ros_namespace", ""),
            required=REQUIRED_OPTIONS if simulated else (*REQUIRED_OPTIONS, "driver"),
            simulated=simulated,
        )
    except SimrealError as error:
        _report_failure(context, str(error))
        return []
    finally:
        _withdraw_variables()
    with contextlib.suppress(ValueError):  # only the main thread may
        refuse_suspension()  # or Ctrl-Z would leave the robot running, out of Ctrl-C's reach
    return [*(LogInfo(msg=f"assumed: {text}") for text in plan.assumptions), *_Run(plan).actions()]


def _report_failure(context: Any, text: str) -> None:
    """Log it, and make the launch's exit status 1, whenever it ends.

    An exception would do that too, but it would also shut down the user's other nodes.
    """
    context.asyncio_loop.call_exception_handler({"message": f"error: {text}"})


class _Run:
    """Our nodes, which end together. A launch that has no others then ends by itself."""

    def __init__(self, plan: LaunchPlan) -> None:
        self._nodes = {
            Node(
                executable=process.command[0],
                arguments=process.command[1:],
                exec_name=process.name,
                additional_env=process.environment | {PARENT_VARIABLE: str(os.getpid())},
                output="screen",
                on_exit=self._on_exit,
                sigterm_timeout=_NEVER,
                sigkill_timeout=_NEVER,
            ): process
            for process in plan.processes
        }
        self._robot = next(iter(self._nodes))
        self._deadline = ShutdownDeadline(plan.namespace)
        self._ending = False

    def actions(self) -> list[Any]:
        on_shutdown = OnShutdown(on_shutdown=lambda *_: self._watch())
        return [RegisterEventHandler(on_shutdown), *self._nodes]

    def _on_exit(self, event: Any, context: Any) -> list[Any]:
        process = self._nodes[event.action]
        refused = event.returncode == Exit.BAD_INPUT and not process.optional
        if event.action is not self._robot and not refused:
            if process.name == "recorder_node" and event.returncode != Exit.DONE:
                text = f"the recording is not whole; recorder_node ended ({event.returncode})"
                _report_failure(context, text)
            return []
        if event.returncode != Exit.DONE:
            _report_failure(context, f"{process.name} ended with status {event.returncode}")
        if self._ending or context.is_shutdown:
            return []
        ends = [
            EmitEvent(event=ShutdownProcess(process_matcher=matches_action(node)))
            for node in self._nodes
            if node is not event.action
        ]
        return [*ends, *self._watch()]

    def _watch(self) -> list[Any]:
        """The nodes have been asked to end. From now on, look for those that hang."""
        if self._ending:
            return []
        self._ending = True
        return self._kill_if_hung(None)

    def _kill_if_hung(self, _: Any) -> list[Any]:
        running = [
            node for node in self._nodes if node.process_details and node.return_code is None
        ]
        if not running:
            return []
        killed = []
        if self._deadline.has_passed():
            # robot_node goes alone at first: the servo process then keeps the policy for its stop.
            killed = running[:1] if running[0] is self._robot else running
            self._deadline.restart()
        kills = [
            EmitEvent(
                event=SignalProcess(signal_number="SIGKILL", process_matcher=matches_action(node))
            )
            for node in killed
        ]
        again = OpaqueFunction(function=self._kill_if_hung)
        return [*kills, TimerAction(period=_POLL, actions=[again], cancel_on_shutdown=False)]
