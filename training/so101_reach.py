"""Trains `so101_reach` by imitation: a network learns the pose that reaches a goal.

A fixed head adds the sag that it measures, so that the servos' stiffness need not be known, and
makes a chunk that moves there from the last target at a bounded speed.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np
import torch
from scipy.optimize import least_squares

from simreal_deploy import Policy, Robot
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.output import new_folder
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.policy.bundle import checksum
from simreal_deploy.policy.reference import save_reference

HOME = {"shoulder_pan": 0.0, "shoulder_lift": -0.3, "elbow_flex": 0.5, "wrist_flex": 0.7}
GOALS = {"x": (0.15, 0.32), "y": (-0.18, 0.18), "z": (0.04, 0.26)}  # m, in the base's frame
KP = 7.7  # N m/rad: the 12 V servo's own loop, at LeRobot's P gain of 16
USABLE = 0.97  # of each range; the nearest goals fold the arm almost to its end stops
RATE = 50
CHUNK = 10  # ticks; older chunks in the average delay the feedback
SPEED = 1.5  # rad/s
EASING = 0.22  # s: the time constant with which a joint arrives
MAX_SAG = 0.2  # rad: the arm's weight and friction at 6 N m/rad, with a margin


def demonstrations(robot: Robot, goals: Floats) -> Floats:
    """The pose nearest to home that puts the tip on each goal, relative to home."""
    model = robot.source.model
    home = np.array([*HOME.values()])
    data = mujoco.MjData(model)
    count = len(HOME)
    poses = []

    def error(pose: Floats, goal: Floats) -> Floats:
        data.qpos[:count] = pose
        mujoco.mj_kinematics(model, data)
        return np.concatenate([data.body("tip").xpos - goal, 0.004 * (pose - home)])

    for goal in goals:
        bounds = tuple(USABLE * robot.joint_range[:count].T)
        poses.append(least_squares(error, home, bounds=bounds, args=(goal,)).x - home)
    return np.array(poses)


class Reacher(torch.nn.Module):
    """For joints at `q`, with the last target `last`, the target at time `t` ahead is

        last + (aim(goal) + clip(last - q, MAX_SAG) - last) (1 - exp(-t / EASING))

    Within the clip, that integrates `aim - q`. The clip keeps a blocked joint from winding up.
    """

    def __init__(self, speed: float = SPEED) -> None:
        super().__init__()
        self.speed = speed
        linear = torch.nn.Linear
        curve = torch.nn.Tanh
        self.aim = torch.nn.Sequential(
            linear(3, 48), curve(), linear(48, 48), curve(), linear(48, 4)
        )
        self.register_buffer("times", torch.arange(1, CHUNK + 1).reshape(-1, 1) / RATE)

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        last = obs[:, 3:7]
        sag = torch.clamp(last - obs[:, 7:], -MAX_SAG, MAX_SAG)
        gap = self.aim(obs[:, :3]) + sag - last
        eased = gap * (1 - torch.exp(-self.times / EASING))
        speed = eased.abs().amax(dim=1, keepdim=True) / self.times
        return (last + eased * torch.clamp(self.speed / (speed + 1e-6), max=1.0))[None]


def fit(network: Reacher, goals: Floats, poses: Floats) -> float:
    inputs = torch.tensor(goals).float()
    wanted = torch.tensor(poses).float()
    optimiser = torch.optim.LBFGS(
        network.parameters(), max_iter=2000, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        error = 1e3 * (network.aim(inputs) - wanted).square().mean()
        error.backward()
        return error

    optimiser.step(loss)
    return float((network.aim(inputs) - wanted).detach().abs().max())


def write(network: Reacher, folder: Path, middle: Floats, reach: Floats) -> None:
    names = {"input_names": ["obs"], "output_names": ["actions"]}
    onnx_file = folder / "policy.onnx"
    torch.onnx.export(
        network, torch.zeros(1, 11), onnx_file, dynamo=False, opset_version=13, **names
    )
    gains = {"kp": KP, "kd": 0}
    goal = {"offset": (0 - middle).round(4).tolist(), "scale": (1 / reach).round(4).tolist()}
    document = {
        "format": 1,
        "source": "training/so101_reach.py",
        "rate": RATE,
        "joints": [{"name": name, "default": at, **gains} for name, at in HOME.items()],
        "held_joints": [{"name": name, **gains} for name in ("wrist_roll", "gripper")],
        "command": {"kind": "pose", "ranges": {axis: list(ends) for axis, ends in GOALS.items()}},
        "observations": {
            "obs": {
                "terms": [
                    {"term": "command", "select": list(GOALS), **goal},
                    "last_target_rel",
                    "joint_pos_rel",
                ]
            }
        },
        "action": {
            "chunk": {"length": CHUNK, "every": 5, "ensemble": 0},
            "groups": [{"type": "position"}],
        },
        "sha256": {"policy.onnx": checksum(onnx_file)},
    }
    (folder / "policy.yaml").write_text(policy_text(document, []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the bundle's new folder")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists already; name a new folder")
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    robot = Robot.load("so101")
    network = Reacher()
    ends = np.array([*GOALS.values()])
    middle = ends.mean(axis=1)
    reach = np.ptp(ends, axis=1) / 2
    goals = np.random.default_rng(args.seed).uniform(-1.1, 1.1, (1500, 3))
    worst = fit(network, goals, demonstrations(robot, middle + reach * goals))
    with new_folder(args.output) as folder:
        write(network, folder, middle, reach)
        save_reference(Policy.load(folder, robot))
    print(f"wrote {args.output}; the worst joint error on the demonstrations is {worst:.3f} rad")


if __name__ == "__main__":
    main()
