"""The actuator network's error on logs that it has not seen.

python benchmarks/actuator_net.py arm                  # a simulated arm, replayed open loop
python benchmarks/actuator_net.py logs TRAIN HELD_OUT  # two folders of logs with torques
"""

import sys
import time
from pathlib import Path

import numpy as np

from simreal_deploy import Robot
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import read_log
from simreal_deploy.recording.segments import Dataset
from simreal_deploy.sim.net_file import ActuatorNet
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.methods.actuator.features import ByJoint, joint_segments, with_gains
from simreal_deploy.sysid.methods.actuator.fit import fit
from simreal_deploy.sysid.methods.actuator.learn import baselines, learn, net_errors, rmse
from simreal_deploy.sysid.predict import predict

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.swings import swing

MOTOR = {"kp_scale": 0.8, "kd_scale": 1.3, "no_load_speed": 12.0}
NOISE = {"position_noise": 3e-4, "velocity_noise": 0.02, "torque_noise": 0.05}
HIDDEN = {"command_delay": 0.012, "joints": {".*": MOTOR | NOISE}}


def arm() -> None:
    robot = Robot.load("two_link_arm")
    hidden = parse(World, HIDDEN)
    logs, _ = swing(robot, hidden, 8, 5.0, seed=10)
    start = time.process_time()
    found = fit(Problem(logs=logs, given_robot=robot, say=print), FitContext(robot))
    print(*found.notes, f"{time.process_time() - start:.1f} s of CPU", sep="\n")
    for kp, kd in ((20.0, 0.8), (30.0, 1.2)):
        unseen, _ = swing(robot, hidden, 4, 5.0, seed=11, kp=kp, kd=kd)
        runs = [run for log in unseen for run in replayable_segments(log, robot)[0]]
        for name, world in (("nominal", World()), ("network", found.space.base)):
            misses = [predict(robot, world, r)["joint_pos"] - r.measured["joint_pos"] for r in runs]
            print(
                f"kp {kp:g}, kd {kd:g} {name}: {1e3 * np.sqrt(np.mean(np.square(misses))):.1f} mrad"
            )


def logs(train: str, held_out: str) -> None:
    seen, unseen = (
        joint_segments([read_log(path) for path in sorted(Path(folder).iterdir())], None)[0]
        for folder in (train, held_out)
    )
    start = time.process_time()
    learnt = learn(seen, FitContext(None))
    print(f"{learnt.chosen}, {time.process_time() - start:.1f} s of CPU")
    layout = learnt.layout

    def filled(segments: ByJoint) -> ByJoint:
        gains = zip(layout.joints, layout.kp, layout.kd, strict=True)
        return {j: [with_gains(each, kp, kd) for each in segments[j]] for j, kp, kd in gains}

    errors = baselines(Dataset(filled(seen), filled(unseen)), layout)
    errors["network"] = net_errors(ActuatorNet(learnt.data, Path("network")), filled(unseen))
    for name, each in errors.items():
        print(f"{name}: {rmse(each):.3f} N m over {sum(map(len, each.values()))} samples")


if __name__ == "__main__":
    if sys.argv[1:] == ["arm"]:
        arm()
    elif len(sys.argv) == 4 and sys.argv[1] == "logs":
        logs(*sys.argv[2:])
    else:
        sys.exit(__doc__)
