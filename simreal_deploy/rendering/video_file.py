"""Writes frames to an MP4 file that browsers play."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.opengl import require_opengl
from simreal_deploy.common.output import new_file, require_new
from simreal_deploy.rendering.camera import View
from simreal_deploy.rendering.renderer import Pixels

RATE = 25  # frames a second: every second tick of a policy at 50 Hz


def require_video(path: Path, view: View) -> None:
    """Refuse now all that would keep the video from being made after the work is done."""
    if path.suffix.lower() != ".mp4":
        raise InputError("is written as MP4; end its name with .mp4", file=path)
    if any(side % 2 for side in view.size):
        raise InputError("H.264 needs an even width and height; add a pixel", field="size")
    require_new(path)
    if importlib.util.find_spec("av") is None:
        raise InputError("a video needs PyAV, the extra `video`; pip install av", file=path)
    require_opengl()


def write_video(path: Path, view: View, frames: Iterable[Pixels]) -> None:
    """H.264 in yuv420p, with its index first, so that it plays while it loads."""
    import av

    with (
        new_file(path) as draft,
        av.open(str(draft), "w", "mp4", options={"movflags": "+faststart"}) as file,
    ):
        stream = file.add_stream("libx264", RATE, options={"preset": "veryfast", "crf": "21"})
        stream.width, stream.height = view.size
        stream.pix_fmt = "yuv420p"
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
