"""The ticks of each policy in a recording."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.analysis.report.training import TrainingDistribution
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.policy.images.record import ImageChannel, image_channels
from simreal_deploy.policy.policy import Policy
from simreal_deploy.recording.provenance import BUNDLE_FOLDER, standby_folder
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.payloads import IMAGE_PART


class PolicyRun:
    def __init__(
        self, profile: Profile, recording: Path, robot: Robot | None, plugins: Sequence[str]
    ) -> None:
        self.profile = profile
        self.name = profile.name
        self.training: TrainingDistribution | None = None
        self.why_unknown = "the recording has no robot file; give one with --robot"
        """Why there is no `training`."""
        self.ticks: list[Times] = []
        """Rows of stamp, wall time, episode and tick."""
        self.twists: list[Floats] = []
        """vx, vy and wz of each tick, if it takes velocities."""
        self.images: list[ImageChannel] = []
        self.frame_ages: dict[str, list[Floats]] = {}
        """By image, rows of a tick's stamp and the age in s of its newest frame."""
        self.camera_problems: list[tuple[int, str]] = []
        """The wall time at which each began."""
        own = standby_folder(recording, profile)
        folder = own if profile.standby or own.is_dir() else recording / BUNDLE_FOLDER
        if not folder.is_dir():
            self.why_unknown = "its bundle is not in the recording"
        elif robot:
            try:
                policy = Policy.load(folder.absolute(), robot, plugins=plugins)
                standby = profile.name if profile.standby else ""
                self.images = image_channels(policy.contract.images, standby)
                self.training = TrainingDistribution(policy)
            except SimrealError as error:
                self.why_unknown = f"its bundle does not load ({error})"

    def take_input(self, block: Block) -> None:
        counts = np.hstack([block["episode"], block["tick"]]).astype(np.int64)
        self.ticks.append(np.column_stack([block.stamp, block.publish_time, counts]))
        commands = block.fields.get("command", np.zeros((len(block), 0)))
        if self.profile.twist_range and commands.shape[1] >= 3:
            self.twists.append(np.column_stack([block.stamp, commands[:, :3]]))
        for part, values in block.fields.items():
            if part.startswith(IMAGE_PART):
                ages = self.frame_ages.setdefault(part.removeprefix(IMAGE_PART), [])
                ages.append(np.column_stack([block.stamp, values[:, 1]]))
        if self.training:
            self.training.command(block.stamp, commands)

    def take_observation(self, block: Block) -> None:
        if self.training and block["observation"].shape[1] != self.training.size:
            self.training = None
            self.why_unknown = "the recording's bundle is not the one that ran"
        if self.training:
            self.training.observe(block.stamp, block["observation"])
