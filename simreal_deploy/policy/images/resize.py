"""The ways in which training frameworks resize an image, each of which gives other numbers."""

from typing import Literal

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.opencv import opencv

Method = Literal[
    "nearest",
    "nearest_exact",
    "bilinear",
    "bilinear_aligned",
    "bilinear_antialias",
    "bicubic",
    "bicubic_antialias",
    "area",
    "adaptive_average",
]
_OPENCV = {"bilinear": "INTER_LINEAR", "bicubic": "INTER_CUBIC", "area": "INTER_AREA"}


def resized(image: Singles, width: int, height: int, method: Method) -> Singles:
    """`image` is (rows, columns) or (rows, columns, channels)."""
    if method in _OPENCV:
        cv2 = opencv()
        return np.asarray(
            cv2.resize(image, (width, height), interpolation=getattr(cv2, _OPENCV[method]))
        )
    if method.startswith("nearest"):
        shift = 0.5 if method == "nearest_exact" else 0.0
        rows = _nearest(image.shape[0], height, shift)
        return image[rows][:, _nearest(image.shape[1], width, shift)]
    if image.ndim == 3:
        return np.dstack(
            [resized(each, width, height, method) for each in image.transpose(2, 0, 1)]
        )
    if method == "adaptive_average":
        return _windows(image.shape[0], height) @ image @ _windows(image.shape[1], width).T
    if method == "bilinear_aligned":
        from scipy import ndimage

        factors = height / image.shape[0], width / image.shape[1]
        return np.asarray(ndimage.zoom(image, factors, order=1, mode="nearest"))
    from PIL import Image

    kernel = Image.Resampling[method.removesuffix("_antialias").upper()]
    return np.array(Image.fromarray(np.ascontiguousarray(image)).resize((width, height), kernel))


def _nearest(old: int, new: int, shift: float) -> list[int]:
    """`floor((i + shift) old / new)`. Torch's single precision decides where a pixel is halved."""
    places = (np.arange(new, dtype=np.float32) + np.float32(shift)) * np.float32(old / new)
    return list(np.minimum(places.astype(int), old - 1))


def _windows(old: int, new: int) -> Singles:
    """(new, old) weights. Output i averages from floor(i old / new) to ceil((i + 1) old / new)."""
    edges = np.arange(new + 1)[:, None] * old
    pixels = np.arange(old)
    inside = (pixels >= edges[:-1] // new) & (pixels < -(-edges[1:] // new))
    return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)
