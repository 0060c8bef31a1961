"""Wall time from killing or freezing the servo process until an emulated Go2 has damping."""

import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.hardware.unitree import write_robot
from support.servo_process import ServoProcess, emulated, wait

TRIALS = 10


def trial(robot, emulation, config, number: signal.Signals) -> float:
    pose = robot.resting_pose()
    with contextlib.closing(ServoProcess(config, robot, pose, kp=20.0, kd=0.5)) as servo:
        emulation.lift(pose)  # lying down, a joint may rest on its limit and get no stiffness
        servo.run()
        wait(lambda: servo.fault or emulation.look().command.kp.all())
        assert not servo.fault, servo.fault
        start = time.monotonic()
        servo.process.send_signal(number)
        while (sight := emulation.look()).command.kp.any() and sight.time - start < 5:
            pass
        assert sight.command.kd.all()
        return sight.time - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        robot = write_robot(Path(folder), guard={"stand_time": 0.2})
        with emulated(robot, "unitree") as (emulation, config):
            for number in (signal.SIGKILL, signal.SIGSTOP):
                times = sorted(trial(robot, emulation, config, number) for _ in range(TRIALS))
                median = times[TRIALS // 2]
                worst = times[-1]
                print(
                    f"{number.name}: median {1e3 * median:.0f} ms, worst {1e3 * worst:.0f} ms "
                    f"({worst * robot.file.servo_rate:.0f} servo periods)"
                )


if __name__ == "__main__":
    main()
