"""`simreal report` on long recordings of a 29-joint robot at 500 Hz: time, memory and scaling."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.bundles import write_bundle
from support.long_recording import write_long_recording

from simreal_deploy.robot.robot import Robot

JOINTS = 29
TERMS = ("joint_pos", "joint_vel", "last_action", "base_ang_vel", "projected_gravity")
OBSERVATION = 3 * JOINTS + 6


def record(folder: Path, seconds: float) -> Path:
    """With a robot and a bundle, so that each section of the report has its work to do."""
    limbs = "".join(
        f'<body><joint name="limb_{n}" actuatorfrcrange="-50 50"/><geom size="0.05"/></body>'
        for n in range(JOINTS)
    )
    base = f'<body name="base"><freejoint/><geom size="0.1"/>{limbs}</body>'
    (folder / "model.xml").write_text(f"<mujoco><worldbody>{base}</worldbody></mujoco>")
    robot = Robot.load(folder / "model.xml")
    bag = folder / "bag"
    write_long_recording(bag, seconds, robot=robot, observation=OBSERVATION)
    spec = {"terms": [{"term": term} for term in TERMS], "std": [0.5] * OBSERVATION}
    write_bundle(bag / "bundle", robot, weights=OBSERVATION, observations={"obs": spec})
    return bag


def measure(bag: Path, page: Path) -> tuple[float, float, float]:
    """Wall s, CPU s and peak MB."""
    command = [sys.executable, "-m", "simreal_deploy.cli.main", "report", str(bag), "-o", str(page)]
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - began
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode or "distance from training" not in page.read_text():
        sys.exit("the report failed, or lacks a section")
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 15, 60])
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="an existing folder, for the pages"
    )
    options = parser.parse_args()
    print("minutes  bag MB  wall s   CPU s  CPU s per minute  peak MB  page MB")
    for minutes in options.minutes:
        with tempfile.TemporaryDirectory() as scratch:
            bag = record(Path(scratch), 60 * minutes)
            page = (options.keep or Path(scratch)) / f"{minutes:g}_minutes.html"
            wall, cpu, peak = measure(bag, page)
            size = sum(file.stat().st_size for file in bag.glob("*.mcap"))
            print(
                f"{minutes:7g} {size / 1e6:7.0f} {wall:7.1f} {cpu:7.1f} {cpu / minutes:17.2f} "
                f"{peak:8.0f} {page.stat().st_size / 1e6:8.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
