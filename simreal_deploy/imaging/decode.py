"""Turns an Image or a CompressedImage into pixels, at the size that the camera sent.

Depth is (H, W) float32 in m, with NaN for a hole and +inf for no hit. Colour is (H, W, 3) uint8 in
the order red, green, blue. A message is anything with the fields of its ROS type.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.opencv import opencv

MILLIMETRE = 1e-3
MAX_PIXELS = 2**25  # an 8K image
_SATURATED = 2**16 - 1
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, then A and B below

# Each encoding's element, its channels, and OpenCV's conversion to RGB. OpenCV names a Bayer
# pattern from the second row and column, and ROS from the first.
_ENCODINGS = {
    "16UC1": ("u2", 1, ""),
    "mono16": ("u2", 1, ""),
    "32FC1": ("f4", 1, ""),
    "rgb8": ("u1", 3, ""),
    "bgr8": ("u1", 3, "BGR2RGB"),
    "rgba8": ("u1", 4, "RGBA2RGB"),
    "bgra8": ("u1", 4, "BGRA2RGB"),
    "mono8": ("u1", 1, "GRAY2RGB"),
    "yuv422": ("u1", 2, "YUV2RGB_UYVY"),
    "uyvy": ("u1", 2, "YUV2RGB_UYVY"),
    "yuv422_yuy2": ("u1", 2, "YUV2RGB_YUY2"),
    "yuyv": ("u1", 2, "YUV2RGB_YUY2"),
    "bayer_rggb8": ("u1", 1, "BayerBG2RGB"),
    "bayer_bggr8": ("u1", 1, "BayerRG2RGB"),
    "bayer_gbrg8": ("u1", 1, "BayerGR2RGB"),
    "bayer_grbg8": ("u1", 1, "BayerGB2RGB"),
}
_SPELLINGS = {name.lower(): name for name in _ENCODINGS}


def decode(message: Any, depth_unit: float | None = None) -> NDArray[Any]:
    """`depth_unit` is the m of one count. Unset: REP 118's, mm for integers and m for floats."""
    pixels = unpack(message)
    return metres(pixels, depth_unit) if pixels.ndim == 2 else pixels


def unpack(message: Any) -> NDArray[Any]:
    """As `decode`, but depth is left as the camera counted it."""
    if hasattr(message, "format"):
        pixels, encoding = _unpacked(message)
    else:
        pixels, encoding = _rows(message)
    *_, conversion = _ENCODINGS[encoding]
    if not conversion:
        return pixels
    cv2 = opencv()
    try:
        return np.asarray(cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}")))
    except cv2.error:
        height, width = pixels.shape[:2]
        raise InputError(f"{encoding} cannot be {width} x {height}; check its publisher") from None


def _known(encoding: str) -> str:
    if encoding.lower() not in _SPELLINGS:
        raise InputError(unknown("encoding", encoding, _ENCODINGS))
    return _SPELLINGS[encoding.lower()]


def _rows(image: Any) -> tuple[NDArray[Any], str]:
    encoding = _known(image.encoding)
    element, channels, _ = _ENCODINGS[encoding]
    kind = np.dtype((">" if image.is_bigendian else "<") + element)
    height = int(image.height)
    width = int(image.width)
    step = int(image.step)
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"the image is {width} x {height}; give 1 to {MAX_PIXELS} pixels")
    data = np.frombuffer(image.data, np.uint8)
    row = width * channels * kind.itemsize
    if step < row or data.size < step * height:
        raise InputError(
            f"{width} x {height} pixels of {encoding} do not fit {data.size} bytes with a `step` "
            f"of {step}; check its publisher"
        )
    rows = np.ascontiguousarray(data[: step * height].reshape(height, step)[:, :row]).view(kind)
    return (rows if channels == 1 else rows.reshape(height, width, channels)), encoding


def _unpacked(image: Any) -> tuple[NDArray[Any], str]:
    """image_transport's formats read `rgb8; jpeg compressed bgr8` or `16UC1; compressedDepth`."""
    cv2 = opencv()
    original, _, transport = (part.strip() for part in image.format.lower().partition(";"))
    if "rvl" in transport:
        raise InputError("compressedDepth's format rvl is not read; set its `format` to png")
    data = np.frombuffer(image.data, np.uint8)
    start = _DEPTH_HEADER.size if "compresseddepth" in transport else 0
    try:
        pixels = cv2.imdecode(data[start:], cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"the data of format {image.format!r} is no JPEG or PNG image")
    if pixels.ndim == 2 and pixels.dtype == np.uint16:
        if start and original == "32fc1":  # quantized inverse depth: d = A / (count - B)
            _, a, b = _DEPTH_HEADER.unpack(data[:start].tobytes())
            with np.errstate(all="ignore"):
                return np.where(pixels > 0, a / (pixels.astype(np.float32) - b), 0), "32FC1"
        return pixels, "16UC1"
    if pixels.dtype != np.uint8 or original in ("16uc1", "mono16", "32fc1"):
        raise InputError(
            f"format {image.format!r} holds neither 8-bit colour nor 16-bit depth; for depth, "
            "name the topic that ends in /compressedDepth"
        )
    if pixels.ndim == 2:
        return pixels, _known(original) if original.startswith("bayer") else "mono8"
    order = "rgb" if "compressed rgb" in transport else "bgr"
    return pixels, order + ("8" if pixels.shape[2] == 3 else "a8")


def metres(counts: NDArray[Any], unit: float | None) -> NDArray[np.float32]:
    """A zero is a hole, and so is -inf, by which REP 117 says too near."""
    depth = counts.astype(np.float32)
    if counts.dtype.kind == "u":
        depth[counts == _SATURATED] = np.inf
        unit = unit or MILLIMETRE
    if unit:
        depth *= np.float32(unit)
    depth[depth <= 0] = np.nan
    return depth
