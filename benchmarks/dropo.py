"""How well DROPO finds a spread, and a planar robot's masses.

python benchmarks/dropo.py spread                    # a simulated arm whose load varies by run
python benchmarks/dropo.py masses SCENE FILE.npz...  # Gym-style transitions of four steps
"""

import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np

from simreal_deploy import Robot
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import read_log
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.methods.dropo.fit import fit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.swings import swing
from support.transitions import hide_masses, save_as_log

LIGHTEST, HEAVIEST = 0.5, 10.0  # kg
FRAME_SKIP = 4
JOINTS = {".*": {"damping": 0.2, "position_noise": 3e-4, "velocity_noise": 0.02}}


def spread() -> None:
    robot = Robot.load("two_link_arm")
    link = robot.source.model.body(robot.source.model.jnt_bodyid[robot.joint_ids[-1]]).name
    words = [f"bodies[{link}].added_mass=0:1.5", "joints.damping=0:1"]
    print("kg drawn (mean, deviation) | kg fitted | damping, truly 0.2 and fixed | CPU s")
    for seed, deviation in enumerate((0.0, 0.02, 0.05, 0.1, 0.15), 10):
        load = {link: {"added_mass": {"normal": [0.5, deviation]}}}
        logs, draw = swing(robot, parse(World, {"joints": JOINTS, "bodies": load}), 24, 2.0, seed)
        (drawn,) = draw.random_values().values()
        start = time.process_time()
        found = fit(Problem(logs=logs, given_robot=robot, words=words), FitContext(robot))
        assert found.spread is not None
        pairs = [(drawn.mean(), drawn.std()), *zip(found.values, found.spread, strict=True)]
        cells = [f"{mean:.3f} {size:.4f}" for mean, size in pairs]
        print(*cells, f"{time.process_time() - start:.1f}", sep=" | ")


def masses(scene: Path, files: list[str]) -> None:
    middle = (LIGHTEST + HEAVIEST) / 2
    reach = (HEAVIEST - LIGHTEST) / 2
    period = FRAME_SKIP * mujoco.MjModel.from_xml_path(str(scene)).opt.timestep
    with tempfile.TemporaryDirectory() as name:
        true = np.array([*hide_masses(scene, Path(name) / "model.xml", middle).values()])
        for file in files:
            path = save_as_log(file, scene, Path(name) / "log.npz", period)
            start = time.process_time()
            clock = time.monotonic()
            robot = Robot.load(Path(name) / "model.xml")
            words = [f"bodies[.*].added_mass={-reach}:{reach}"]
            problem = Problem(logs=[read_log(path)], given_robot=robot, words=words)
            found = fit(problem, FitContext(robot))
            took = f"{time.process_time() - start:.1f} s of CPU, {time.monotonic() - clock:.1f} s"
            print(f"{file}: {took}; errors, %: {100 * ((middle + found.values) / true - 1)}")
            print(f"deviations, kg: {found.spread}", *found.notes, sep="\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["spread"]:
        spread()
    elif len(sys.argv) > 3 and sys.argv[1] == "masses":
        masses(Path(sys.argv[2]), sys.argv[3:])
    else:
        sys.exit(__doc__)
