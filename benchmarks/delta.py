"""What a delta model does for a fitted world on logs that neither has seen.

The error is that of `simreal predict` over each whole file, open loop from its first state.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from simreal_deploy import Robot
from simreal_deploy.recording.reading.log import read_log
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.export.format import as_text
from simreal_deploy.sysid.export.world_file import fitted_world
from simreal_deploy.sysid.identify import identify
from simreal_deploy.sysid.predict import predict_log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a folder of logs to learn from")
    parser.add_argument("held_out", type=Path, help="a folder of logs to score on")
    parser.add_argument("--robot", required=True)
    parser.add_argument("--world", help="one fitted to the first folder; unset, it is fitted here")
    args = parser.parse_args()
    if not (args.train.is_dir() and args.held_out.is_dir()) or args.train.samefile(args.held_out):
        parser.error("give two folders of logs, and not the same one twice")
    robot = Robot.load(args.robot)
    logs = [read_log(path) for path in sorted(args.train.iterdir())]

    def fitted(method: str, base: World) -> World:
        began = time.process_time()
        _, fit = identify(
            Problem(logs=logs, given_robot=robot, base=base), FitContext(robot), method
        )
        print(f"{as_text(fit)}\n{time.process_time() - began:.0f} CPU s\n", flush=True)
        return fitted_world(fit)

    plain = World.load(args.world) if args.world else fitted("", World())
    worlds = (plain, fitted("delta", plain))
    squares = []

    def show(name: str, errors: np.ndarray) -> None:
        before, after = 1e3 * np.sqrt(np.nanmean(errors, axis=(1, 2)))
        print(f"{name}: {before:.2f} mrad fitted, {after:.2f} with the delta", flush=True)

    for log in map(read_log, sorted(args.held_out.iterdir())):
        found = np.array([predict_log(robot, world, log)["joint_pos"] for world in worlds])
        squares.append(np.square(found - log.columns["joint_pos"]))
        show(log.path.stem, squares[-1])
    show("all", np.concatenate(squares, axis=1))


if __name__ == "__main__":
    main()
