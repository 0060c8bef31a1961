"""How well `simreal align` recovers a known misalignment, in simulation.

    python benchmarks/align.py [--trials 40]

The real camera is a simulated one of 640 x 480 with a wider view, turned by up to 8 degrees about
each axis. Depth has noise, holes and a height error. Colour looks as in the world `visual`.
"""

import argparse
import math

import numpy as np

from simreal_deploy import Robot
from simreal_deploy.commissioning.alignment.look import Look, pose_log
from simreal_deploy.commissioning.alignment.overlay import Aligner
from simreal_deploy.common.errors import InputError
from simreal_deploy.imaging.fit import lens_of
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import Camera, Mount
from simreal_deploy.robot.rotations import from_euler, multiply
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.world import World

MOST_ERROR = np.radians(8)
MOST_RISE = 0.05  # m
WIDER = {"width": 640, "height": 480, "fov": (1.2, 2 * math.atan(0.75 * math.tan(0.6)))}
CASES = {
    "depth": ("go2", None, (0.36, 0, 0.05), (0, 35, 0)),
    "rgb": ("so101", "world", (0.25, -0.45, 0.25), (0, 15, 100)),
}


def trial(robot, aligner, trained, world, seed):
    """What remains of each angle in degrees, and of the height in cm; NaN where it gave none."""
    random = np.random.default_rng(seed)
    errors = random.uniform(-MOST_ERROR, MOST_ERROR, 3)
    rise = 0.0
    mount = trained.mount
    quat = multiply(mount.quat, from_euler(errors))
    if trained.kind == "depth":  # a turn about the vertical, which it cannot see, must not mislead
        rise = random.uniform(-MOST_RISE, MOST_RISE)
        quat = multiply(mount.quat, from_euler(errors * [1, 1, 0]))
        quat = multiply(from_euler(errors * [0, 0, 1]), quat)
    moved = mount.model_copy(update={"quat": quat, "pos": np.add(mount.pos, [0, 0, rise])})
    real = trained.model_copy(update=WIDER | {"mount": moved})
    renderer = FrameRenderer.alone(robot, world, seed, "eye", real)
    image = renderer.render()
    if trained.kind == "depth":
        image += 0.01 * image**2 * random.standard_normal(image.shape)
        image[random.random(image.shape) < 0.1] = np.nan
    joints = dict(zip(robot.joint_names, robot.resting_pose(), strict=True))
    try:
        found = aligner.compare(
            Look(image, lens_of(real), False, pose_log(robot, joints, None, []))
        )
    except InputError:
        return np.full(4, np.nan)
    return np.abs([*np.degrees(found.angles - errors), 100 * (found.height - rise)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    visual = World.load("visual")
    appearance = visual.model_copy(update={"camera": World().camera})
    for kind, (name, body, pos, angles) in CASES.items():
        robot = Robot.load(name)
        mount = Mount(body=body, pos=pos, quat=tuple(map(float, from_euler(np.radians(angles)))))
        trained = Camera(kind=kind, width=64, height=48, fov=(1.0, 0.78), mount=mount)
        aligner = Aligner(robot, "eye", ImageSpec(camera=trained))
        with np.errstate(invalid="ignore"):
            left = np.array([trial(robot, aligner, trained, appearance, n) for n in range(trials)])
        print(f"{kind} on {name}: figures in {np.isfinite(left).any(axis=1).sum()} of {trials}")
        for label, errors in zip(
            ("roll, deg", "pitch, deg", "yaw, deg", "height, cm"), left.T, strict=True
        ):
            if (errors := errors[np.isfinite(errors)]).size:
                print(f"  {label:11} median {np.median(errors):.2f}, worst {errors.max():.2f}")


if __name__ == "__main__":
    main()
