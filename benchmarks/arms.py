"""How fast and how far an emulated arm moves when its run ends, and what heat a restart keeps.

Name any of the parts can, effort and heat to run only those.
"""

import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

import numpy as np
from support.hardware import can, ros2_control
from support.servo_process import ServoProcess, emulated, sights_until_gone, wait
from support.stack import new_domain

from simreal_deploy.safety.modes import Mode

POSE = np.zeros(2)  # level, where its weight pulls the most
GUARD = {"stand_time": 0.5}
LINGER = 1.5  # s for which it is watched after the last process has gone


def fault(servo: ServoProcess) -> None:
    servo.command = None
    wait(lambda: servo.mode is Mode.FAULT)
    servo.process.send_signal(signal.SIGINT)


ENDINGS = {
    "Ctrl-C": lambda servo: servo.process.send_signal(signal.SIGINT),
    "a fault, then Ctrl-C": fault,
    "SIGKILL": lambda servo: servo.process.kill(),
    "SIGSTOP": lambda servo: servo.process.send_signal(signal.SIGSTOP),
}


def endings(robot, driver: str) -> None:
    with emulated(robot, driver) as (emulation, config):
        for name, end in ENDINGS.items():
            emulation.pose(POSE + 0.05)  # its brakes open at the first torque
            with contextlib.closing(ServoProcess(config, robot, POSE, 20.0, 1.0)) as servo:
                with contextlib.redirect_stdout(None):  # `start` is refused until the ramp ends
                    servo.run()
                time.sleep(0.5)
                assert not servo.fault, servo.fault
                end(servo)
                sights = [emulation.look()]
                while sights[-1].time < sights[0].time + LINGER:
                    sights.append(emulation.look())
                if name == "SIGSTOP":  # where no takeover process has ended it
                    servo.process.kill()
                sights += sights_until_gone(emulation, servo, LINGER)
            speed = max(np.abs(sight.joint_vel).max() for sight in sights)
            drop = max(sight.joint_pos[0] for sight in sights) - sights[0].joint_pos[0]
            took = sights[-1].time - sights[0].time - LINGER
            print(f"{driver}, {name}: {speed:.2f} rad/s, {drop:.2f} rad down, over in {took:.1f} s")


def heat(folder: Path) -> None:
    """The shoulder has no sensor, and warms by about 3.6 K/s while it holds the arm level."""
    model = {"copper_loss": 100.0, "heat_capacity": 100, "cooling_time": 400, "sensor": False}
    robot = can.write_robot(folder, "time_out", heat={"joints": {".*": model}}, guard=GUARD)
    with emulated(robot, "can") as (emulation, config):
        for name, seconds in (("at the kill", 3.0), ("after the restart", 0.0)):
            emulation.pose(np.array([0.0 if seconds else np.pi / 2, 0.0]))
            with contextlib.closing(ServoProcess(config, robot, POSE, 20.0, 1.0)) as servo:
                time.sleep(seconds)
                servo.reports.clear()
                wait(lambda: "heat" in servo.reports)
                servo.process.kill()
            print(f"modelled {name}: {servo.reports['heat'].values['temperature/shoulder']} C")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = name
        os.environ["ROS_DOMAIN_ID"] = str(new_domain())
        parts = sys.argv[1:] or ["can", "effort", "heat"]
        if "can" in parts:
            endings(can.write_robot(folder, guard=GUARD), "can")
        if "effort" in parts:
            endings(ros2_control.write_robot(folder, "effort", guard=GUARD), "ros2_control")
        if "heat" in parts:
            heat(folder)


if __name__ == "__main__":
    main()
