"""The estimate of base velocity on real logs, against motion capture.

Each log is an NPZ file with `truth_lin_vel`, in the IMU's frame, and `truth_pos` beside the
estimator's inputs. The URDF's shapes are dropped, so it needs no meshes: a foot is then the frames
that are fixed to it. Joints that a log lacks stay at zero.
"""

import argparse
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml

from simreal_deploy import Robot, RobotState
from simreal_deploy.common.arrays import Floats
from simreal_deploy.estimation.estimator import NEEDS, Estimator
from simreal_deploy.robot.feet import find_feet

SETTLE = 0.5  # s that are not counted


def without_shapes(urdf: Path, imu: str) -> Robot:
    tree = ElementTree.parse(urdf)
    for link in tree.iterfind("link"):
        for shape in [*link.iterfind("visual"), *link.iterfind("collision")]:
            link.remove(shape)
    with tempfile.TemporaryDirectory() as folder:
        tree.write(Path(folder) / "model.urdf")
        file = {"format": 1, "model": "model.urdf", "base": "floating", "imu": {"site": imu}}
        (path := Path(folder) / "robot.yaml").write_text(yaml.safe_dump(file))
        return Robot.load(path)


def estimate(robot: Robot, log: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
    """A row a sample: the velocity, the position, and the velocity's stated deviation."""
    period = float(np.median(np.diff(log["time"])))
    estimator = Estimator(robot, find_feet(robot), period, torques=False)
    joints = [robot.index(str(name)) for name in log["joint_names"]]
    state = RobotState.zeros(robot)
    rows = []
    for row, now in enumerate(log["time"]):
        for name in NEEDS:
            getattr(state, name)[joints if name.startswith("joint") else ...] = log[name][row]
        estimator.update(state, now)
        rows.append([*state.base_lin_vel, *state.base_pos, estimator.uncertainty[0]])
    velocity, position, deviation = np.split(np.array(rows), [3, 6], axis=1)
    return velocity, position, deviation


def rms(vectors: Floats) -> float:
    return float(np.sqrt(np.square(vectors).sum(axis=1).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urdf", type=Path)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--imu", required=True, help="the URDF's link that is the IMU's frame")
    args = parser.parse_args()
    robot = without_shapes(args.urdf, args.imu)
    print("feet:", ", ".join(foot.name for foot in find_feet(robot)))
    for path in args.logs:
        log = dict(np.load(path))
        counted = log["time"] >= log["time"][0] + SETTLE
        velocity, position, deviation = (rows[counted] for rows in estimate(robot, log))
        truth = log["truth_lin_vel"][counted]
        place = log["truth_pos"][counted]
        drift = (position - place)[-1] - (position - place)[0]
        scores = np.abs(velocity - truth) / deviation
        print(f"{path.name}: RMS speed {rms(truth):.3f} m/s, RMS error {rms(velocity - truth):.3f}")
        print(
            f"  over stated deviation: {np.sqrt(np.square(scores).mean()):.2f}"
            f" ({(scores < 3).mean():.1%} within 3)"
        )
        print(
            f"  drift, after {np.hypot(*(place[-1] - place[0])[:2]):.2f} m:"
            f" {np.hypot(*drift[:2]):.3f} m level, {drift[2]:+.3f} m up"
        )


if __name__ == "__main__":
    main()
