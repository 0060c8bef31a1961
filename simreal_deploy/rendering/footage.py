"""What a video shows, frame by frame, before any of it is drawn."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.recording.segment_batch import evenly_spaced
from simreal_deploy.rendering.camera import View
from simreal_deploy.rendering.caption import captioned
from simreal_deploy.rendering.renderer import Pixels, Renderer
from simreal_deploy.rendering.scenery import Scenery
from simreal_deploy.rendering.video_file import RATE, write_video
from simreal_deploy.robot.robot import Robot

FRAMING_POSES = 200  # that the camera is fitted to


class Frame(NamedTuple):
    qpos: Floats
    status: str
    """Along the top."""
    remark: str = ""
    """Along the bottom."""
    alert: bool = False
    """The remark tells of a failure."""
    mocap: tuple[Floats, Floats] | None = None
    """Positions and quaternions, which place a sloping or rough ground."""
    ghost: Floats | None = None
    """A second qpos."""
    goal: Floats | None = None
    """(3,) m in the world."""


class Footage(NamedTuple):
    robot: Robot
    scenery: Scenery
    frames: Sequence[Frame]

    @property
    def duration(self) -> float:
        """s of the video."""
        return len(self.frames) / RATE

    def write(self, path: Path, view: View, progress: Progress = no_progress) -> None:
        poses = [self.frames[at].qpos for at in evenly_spaced(len(self.frames), FRAMING_POSES)]
        with Renderer(self.robot, self.scenery.model, view, poses) as renderer:
            write_video(path, view, self._drawn(renderer, progress))

    def _drawn(self, renderer: Renderer, progress: Progress) -> Iterator[Pixels]:
        data = mujoco.MjData(self.scenery.model)
        pixels = None
        for at, frame in enumerate(self.frames):
            if pixels is None or frame is not self.frames[at - 1]:  # a still is drawn once
                data.qpos[:] = frame.qpos
                if frame.mocap:
                    data.mocap_pos[:], data.mocap_quat[:] = frame.mocap
                elapsed = 1 / RATE if at else float("inf")
                pixels = renderer.draw(data, elapsed, ghost=frame.ghost, goal=frame.goal)
                pixels = captioned(pixels, frame.status, frame.remark, alert=frame.alert)
            yield pixels
            progress((at + 1) / len(self.frames))
