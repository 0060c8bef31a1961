"""The bundle's two networks: one tracks the cube, and the other brings the gripper to it."""

import numpy as np
import torch
from torch import Tensor, nn

from simreal_deploy import Robot
from simreal_deploy.robot.rotations import rotate
from training.so101_reach import HOME, Reacher, demonstrations, fit
from training.so101_see.detector import Detector
from training.so101_see.task import AREA, FOLDED, HEIGHT, HOVER, SIDE, SPEC, WIDTH

MIDDLE = np.mean([*AREA.values()], axis=1)
HALF = np.ptp([*AREA.values()], axis=1) / 2 + 0.025
"""(2,) m. A cube that seems further from the middle is ignored; the margin is for camera errors."""
NEAR = 0.03  # m; a sighting within it is of the cube that is being tracked
# The confidence that a sighting needs. It is highest for a jump, so that nothing else draws the
# arm away while the cube is hidden.
TO_KEEP, TO_START, TO_JUMP = 0.5, 0.7, 0.95
SMOOTHING = 0.5  # the weight of a new sighting of the tracked cube
SPEED = 0.8  # rad/s


class Tracker(nn.Module):
    """Its memory is the cube's x and y in m, and 1 once it has been seen.

    With no sighting the memory stays as it is: so the arm waits until there is a cube, and
    finishes its move if it comes to hide the cube.
    """

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector
        camera = SPEC.camera
        axes = np.array(rotate(camera.mount.quat, np.eye(3)))
        across, down = np.tan(np.array(camera.fov) / 2)
        rays = np.array(
            [[0, 0, 1], [-2 * across / WIDTH, 0, across], [0, -2 * down / HEIGHT, down]]
        )
        self.register_buffer("to_ray", torch.tensor(axes @ rays).float().T)
        self.register_buffer("eye", torch.tensor(camera.mount.pos))
        self.register_buffer("middle", torch.tensor(MIDDLE).float())
        self.register_buffer("half_size", torch.tensor(HALF).float())

    def on_table(self, place: Tensor) -> Tensor:
        """(batch, 2) m, where the ray through a pixel is at the height of the cube's centre."""
        ray = place @ self.to_ray[:2] + self.to_ray[2]
        return self.eye[:2] + ray[:, :2] * (SIDE / 2 - self.eye[2]) / ray[:, 2:]

    def forward(self, image: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The memory as the reacher reads it, with the place from -1 to 1, and the new memory."""
        place, confidence = self.detector(image)
        seen = self.on_table(place)
        known, found = memory[:, :2], memory[:, 2:]
        near = found * ((seen - known).square().sum(dim=1, keepdim=True) < NEAR**2).float()
        needed = TO_START + found * (TO_JUMP - TO_START) + near * (TO_KEEP - TO_JUMP)
        inside = ((seen - self.middle) / self.half_size).abs().amax(dim=1, keepdim=True) < 1
        taken = (inside & (confidence > needed)).float()
        known = known + taken * (1 - near * (1 - SMOOTHING)) * (seen - known)
        found = torch.maximum(found, taken)
        goal = found * (known - self.middle) / self.half_size
        return torch.cat([goal, found], dim=1), torch.cat([known, found], dim=1)


class Approacher(nn.Module):
    """`so101_reach`'s network, slower. Until the cube is found, it repeats the last target."""

    def __init__(self, robot: Robot, seed: int) -> None:
        super().__init__()
        self.reacher = Reacher(SPEED)
        places = np.random.default_rng(seed).uniform(-1.05, 1.05, (500, 2))
        heights = np.full((len(places), 1), SIDE / 2 + HOVER)
        poses = demonstrations(robot, np.hstack([MIDDLE + HALF * places, heights]))
        self.worst_error = fit(self.reacher, np.hstack([places, 0 * heights]), poses)
        """rad, on its demonstrations."""
        self.register_buffer("shift", torch.tensor([FOLDED[name] - HOME[name] for name in HOME]))

    def forward(self, obs: Tensor) -> Tensor:
        """`obs` is the tracker's goal, then the last targets and the joints, relative to FOLDED."""
        place, found, last, joints = obs.split([2, 1, 4, 4], dim=1)
        own = torch.cat([place, 0 * found, last + self.shift, joints + self.shift], dim=1)
        return last + found * (self.reacher(own) - self.shift - last)
