"""The takeover process. It is idle until the servo process's beats stop."""

import contextlib
import gc
import os
import signal
import sys
import time

import numpy as np

from simreal_deploy.common.errors import DriverError, Exit, SimrealError, one_line
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import yield_if_runaway
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.servo.parking import park
from simreal_deploy.servo.takeover.standby import BEATS, Armed, Brief, Standing, servo_timeout

WAITS = BEATS - 1  # within the timeout; each is longer than the time between two beats
REPEAT_FOR = 1.0  # s for which the safe state is sent, since packets may be lost
RETRY_FOR = 3.0  # s for the kernel to free a dead process's port


def watch(link: Link, timeout: float) -> bytes | None:
    """Wait until the beats stop. Gives the last command that came, if any did."""
    parting = None
    beating = False
    misses = 0
    # Counted in short waits, so that a stall of the whole computer is not taken for a freeze.
    while not beating or misses < WAITS:
        message = link.receive(timeout / WAITS)
        if isinstance(message, bytes):
            parting = message
            beating = True
            misses = 0
        elif isinstance(message, Armed):
            parting = message.parting
        elif link.closed:
            break
        else:
            misses += 1
    return parting


def make_safe(driver: Driver, command: MotorCommand) -> None:
    deadline = time.monotonic() + RETRY_FOR
    while True:
        try:
            driver.take_over()
            break
        except (DriverError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)
    state = RobotState.zeros(driver.robot)
    deadline = time.monotonic() + REPEAT_FOR
    with contextlib.suppress(DriverError, OSError):
        driver.write(command)
    command = park(driver, command)
    while time.monotonic() < deadline:
        with contextlib.suppress(DriverError, OSError):
            driver.write(command)
        with contextlib.suppress(DriverError, OSError):
            driver.read(state)
        time.sleep(driver.period)


def serve(link: Link, brief: Brief) -> None:
    robot = Robot.load(brief.config.robot, brief.config.model)
    driver = make_driver(brief.config.driver, robot, settings=brief.settings)
    driver.stand_by()
    gc.collect()
    gc.freeze()
    yield_if_runaway()
    link.send(Standing())
    parting = watch(link, servo_timeout(driver))
    if parting is None:
        return
    how = "has died" if link.closed else "was frozen"
    if os.getppid() == brief.servo_pid:  # were it to wake, it would send a stale command
        os.kill(brief.servo_pid, signal.SIGKILL)
    try:
        make_safe(driver, MotorCommand(np.frombuffer(parting).reshape(5, -1).copy()))
    finally:
        driver.close()
    print(f"takeover: the servo process {how}; the safe state has been sent", file=sys.stderr)


def main() -> int:
    Ending.on_signals()  # whatever ends the servo process must not end this one
    os.environ["NUMBA_DISABLE_JIT"] = "1"  # its few ticks are not worth 100 MB
    link = Link.inherited()
    try:
        while (brief := link.receive(1.0)) is None and not link.closed:
            pass  # a driver may take any time to open
        if isinstance(brief, Brief):
            serve(link, brief)
    except (SimrealError, OSError) as error:
        link.send(DriverError(f"the takeover process failed: {one_line(error)}"))
        if link.closed:
            print(f"error: the takeover failed: {one_line(error)}; cut the power", file=sys.stderr)
        return Exit.FAULT
    return Exit.DONE


if __name__ == "__main__":
    sys.exit(main())
