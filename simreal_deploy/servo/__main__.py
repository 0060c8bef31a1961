"""The servo process. robot_node starts it, with its end of the link as the one argument."""

import contextlib
import signal
import socket
import sys
import traceback

from simreal_deploy.common.errors import DriverError, Exit, InputError, SimrealError, one_line
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import defer_garbage, yield_if_runaway
from simreal_deploy.common.signals import ENDING_SIGNALS, Ending
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.drivers.preflight import preflight
from simreal_deploy.drivers.registry import require_simulator
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.servo.heat_memory import HeatMemory
from simreal_deploy.servo.messages import Ended, Note, Setup
from simreal_deploy.servo.parking import inherited_hold
from simreal_deploy.servo.servo import Servo
from simreal_deploy.servo.takeover.standby import Standby


def _give_up(*_: object) -> None:
    Ending.on_signals()
    raise SystemExit


def serve(link: Link) -> Ended:
    for number in ENDING_SIGNALS:  # no torque is on yet, and `open` may wait for ever
        signal.signal(number, _give_up)
    setup = link.receive(10.0)
    if not isinstance(setup, Setup):
        raise InputError("this process is started by robot_node")
    listener = _listen(setup.address)
    interface = RobotInterface(setup.config)
    standby = None
    emulated = setup.config.emulate
    require_simulator(
        interface.driver, start=setup.autostart, lockstep=setup.lockstep, emulated=emulated
    )
    with contextlib.ExitStack() as stack:
        memory = HeatMemory(interface, lambda text: link.send(Note(text)))
        stack.callback(memory.close)  # last, so that the motors never wait for the disk
        stack.callback(interface.close)
        if not (interface.simulator or interface.driver.times_out):
            standby = Standby()
            stack.callback(standby.dismiss)
        interface.open(operator_played=setup.autostart)
        if standby:
            standby.brief(interface)
            interface.driver.arm_takeover = standby.arm
        # It may have code to compile, for which no engaged motor must wait.
        servo = Servo(setup, interface, link, Ending(), standby, listener)
        if standby:
            standby.wait_until_ready()
        if not interface.simulator:
            _pass_preflight(interface, link)
        memory.recall()
        defer_garbage()
        real_time = setup.real_time.resolved(simulated=bool(interface.simulator))
        if interface.emulation:
            real_time.for_helper(interface.emulation.process.pid)
        if standby:
            real_time.for_helper(standby.process.pid)
        for note in real_time.for_servo():
            link.send(Note(note))
        if link.hung_up:  # robot_node has gone in the meantime
            raise SystemExit
        interface.driver.engage()
        servo.ending.take_signals()
        yield_if_runaway(servo.announcer.pending.append)
        if interface.driver.found_holding and interface.robot.safe_state == "hold":
            servo.guard.inherit(inherited_hold(interface.robot, interface.joint_state))
        elif not interface.simulator:
            servo.guard.presume(interface.joint_pos)
        memory.keep(servo.guard.wind_down.forecast)
        servo.inbox.greet(link)
        return servo.run()


def _pass_preflight(interface: RobotInterface, link: Link) -> None:
    findings = preflight(interface)
    for finding in findings:
        if finding.level == "warning":
            link.send(Note(f"preflight, {finding.kind}: {finding.text}"))
    if failures := [f"{each.kind}: {each.text}" for each in findings if each.level == "failure"]:
        raise DriverError("\n  ".join(["the preflight failed, so no torque was put on", *failures]))


def _listen(address: str) -> socket.socket | None:
    try:
        return Link.listen(address) if address else None
    except OSError:
        raise InputError(
            "the servo process of an earlier run is still stopping its robot; hoist or release "
            "the robot, as with `simreal console`, or choose another namespace"
        ) from None


@unblocked_output()  # a driver may print
def main() -> int:
    link = Link.inherited()
    try:
        ended = serve(link)
    except SystemExit:
        ended = Ended(Exit.FAULT, "ended before the driver had opened")
    except SimrealError as error:
        ended = Ended(error.status, str(error))
    except OSError as error:
        ended = Ended(Exit.FAULT, f"the driver failed: {one_line(error)}")
    except Exception as error:  # a bug, in a driver or here; the robot is safe by now
        with contextlib.suppress(OSError):
            traceback.print_exc()
        ended = Ended(Exit.FAULT, f"the servo loop failed: {type(error).__name__}: {error}")
    link.send(ended)
    link.drain(2.0)
    return ended.status


if __name__ == "__main__":
    sys.exit(main())
