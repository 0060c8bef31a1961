"""CPU time that drawing and encoding take, for each second of video."""

import argparse
import tempfile
import time
from pathlib import Path

from simreal_deploy import Robot, World
from simreal_deploy.rendering.camera import View
from simreal_deploy.rendering.footage import Footage, Frame
from simreal_deploy.rendering.scenery import scenery
from simreal_deploy.rendering.video_file import RATE
from simreal_deploy.sim.plant import Plant


def cost(plant: Plant, size: tuple[int, int], *, ghost: bool) -> float:
    """Of the frames after the first, which carries the set-up."""
    qpos = plant.batch.qpos[0]
    mocap = plant.batch.mocap_pos[0], plant.batch.mocap_quat[0]
    second = qpos if ghost else None
    frames = [Frame(qpos, str(at), mocap=mocap, ghost=second) for at in range(RATE + 1)]
    footage = Footage(plant.robot, scenery(plant.robot, plant), frames)
    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        footage.write(path, View(size=size), lambda *_: times.append(time.process_time()))
    return times[-1] - times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot", nargs="?", default="go2")
    parser.add_argument("--world", default="")
    arguments = parser.parse_args()
    plant = Plant(Robot.load(arguments.robot), world=World.load(arguments.world))
    for size, ghost in (((960, 540), False), ((960, 540), True), ((480, 270), False)):
        print(f"{size[0]}x{size[1]}, ghost {ghost}: {cost(plant, size, ghost=ghost):.1f} s")


if __name__ == "__main__":
    main()
