"""Reads the folder of photographs that a world names for its textures."""

import functools
from pathlib import Path

import numpy as np

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.opencv import opencv
from simreal_deploy.sim.cameras.textures import Texture
from simreal_deploy.sim.world import World

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MAX_COUNT = 500
MAX_BYTES = 1 << 26  # of one file
KEPT_SIDE = 384  # pixels of the shorter side; the smallest part then still fills a texture


def photographs_of(world: World) -> list[Texture]:
    """Each (rows, columns, 3), in the order of their names. None, if it names no folder."""
    if world.photographs is None:
        return []
    folder = Path(world.photographs)
    with located(world.path, "photographs"):
        try:
            return [_read(path, path.stat().st_mtime_ns) for path in _files(folder)]
        except OSError as error:
            problem = f"{error.filename} cannot be read ({error.strerror})"
            raise InputError(f"{problem}; name a folder of images, from the world's") from None


def _files(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    )
    if not paths:
        raise InputError(f"{folder} has no image; put in files that end in {', '.join(SUFFIXES)}")
    if len(paths) > MAX_COUNT:
        raise InputError(f"{folder} has {len(paths)} images; keep at most {MAX_COUNT}")
    return paths


@functools.lru_cache(MAX_COUNT)
def _read(path: Path, _modified: int) -> Texture:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB; shrink it, or take it out")
    cv2 = opencv()
    try:
        image = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:  # an empty file, or one that claims a vast size
        image = None
    if image is None:
        raise InputError(f"{path} is no image that OpenCV can read; take it out")
    if (shrink := KEPT_SIDE / min(image.shape[:2])) < 1:
        image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(image[..., ::-1])
