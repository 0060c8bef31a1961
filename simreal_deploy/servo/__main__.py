"""The servo process. robot_node starts it, with its end of the link as the one argument."""

import contextlib
import gc
import signal
import socket
import sys
import time
import traceback

from simreal_deploy.common.errors import Exit, InputError, SimrealError, one_line
from simreal_deploy.common.signals import ENDING_SIGNALS, Ending
from simreal_deploy.drivers.driver import Driver, Simulator
from simreal_deploy.drivers.registry import make_driver, require_simulator
from simreal_deploy.robot.robot import Robot
from simreal_deploy.servo.link import Link
from simreal_deploy.servo.messages import Ended, Hello, Setup
from simreal_deploy.servo.servo import Servo


def _give_up(*_: object) -> None:
    Ending.on_signals()
    raise SystemExit


def serve(link: Link) -> Ended:
    for number in ENDING_SIGNALS:  # no torque is on yet, and `open` may wait for ever
        signal.signal(number, _give_up)
    setup = link.receive(10.0)
    if not isinstance(setup, Setup):
        raise InputError("this process is started by robot_node")
    driver = make_driver(setup.driver, Robot.load(setup.robot), setup.world, setup.seed)
    require_simulator(driver, start=setup.autostart, lockstep=setup.lockstep)
    try:
        driver.open()
        ending = Ending.on_signals()
    except BaseException:
        with contextlib.suppress(Exception):  # it may be only half open
            driver.close()
        raise
    try:
        link.send(_hello(driver))
        gc.collect()
        gc.freeze()  # a full collection of all that start-up made would stall a tick
        return Servo(setup, driver, link, ending).run()
    finally:
        driver.close()


def _hello(driver: Driver) -> Hello:
    robot = driver.robot
    base = robot.source.model.body(robot.root_body).name or "base_link"
    simulated = isinstance(driver, Simulator)
    return Hello(robot.joint_names, sorted(driver.signals), driver.period, simulated, base)


def main() -> int:
    link = Link(socket.socket(fileno=int(sys.argv[1])))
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
    deadline = time.monotonic() + 2.0
    while link.backed_up and time.monotonic() < deadline:
        time.sleep(0.01)
        link.flush()
    return ended.status


if __name__ == "__main__":
    sys.exit(main())
