"""Wall time from freezing or killing a node until a hardware driver is sent the safe state."""

import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support import bench
from support.bundles import write_bundle
from support.stack import SIMREAL, Run

TRIALS = 3
PERIOD = 0.02


def trial(folder: Path, node: str, number: signal.Signals) -> float:
    robot = bench.write_arm(folder / "arm", safe_state="damping")
    bundle = write_bundle(folder / "bundle", robot, rate=1 / PERIOD)
    command = [*SIMREAL, "run", "--policy", bundle, "--robot", robot.path, "--driver", "bench"]
    with contextlib.closing(Run(command, folder, bench.install(folder / "site"))) as run:
        run.operator.call_when_ready("stand")
        run.operator.call_when_ready("start")
        victim = run.child(f"nodes.{node}")
        time.sleep(0.5)
        assert bench.last_command(robot).kp.all()
        start = time.monotonic()
        victim.send_signal(number)
        while bench.last_command(robot).kp.any() and time.monotonic() - start < 5:
            time.sleep(0.001)
        return time.monotonic() - start


def main() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    for node in ("robot_node", "policy_node"):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            worst = 0.0
            for _ in range(TRIALS):
                with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
                    worst = max(worst, trial(Path(folder), node, number))
            print(f"{node} {number.name}: {worst / PERIOD:.1f} periods ({1e3 * worst:.0f} ms)")


if __name__ == "__main__":
    main()
