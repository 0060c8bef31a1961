"""A real camera's optics, as its CameraInfo states them for the images that it sends."""

from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.opencv import opencv

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


def is_rectified(topic: str) -> bool:
    """By image_pipeline's names, such as image_rect_color and a RealSense's image_rect_raw."""
    return "rect" in topic.replace("/", "_").split("_")


class Lens(NamedTuple):
    """u = fx x / z + cx and v = fy y / z + cy, with the first pixel's centre at (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @classmethod
    def of(cls, info: Any, *, rectified: bool = False) -> "Lens":
        """From a CameraInfo. A `rectified` image follows its P, and any other its K and D."""
        projection = np.asarray(info.p, float).reshape(3, 4)
        rectified = rectified and projection[0, 0] != 0
        matrix = projection[:, :3] if rectified else np.asarray(info.k, float).reshape(3, 3)
        distortion = tuple(map(float, info.d)) if np.any(info.d) and not rectified else ()
        finite = np.isfinite([*matrix.ravel(), *distortion]).all()
        if not (finite and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            raise InputError(
                "CameraInfo has no focal length; calibrate the camera, as with camera_calibration"
            )
        model = info.distortion_model
        if distortion and model not in _COEFFICIENTS:
            raise InputError(f"CameraInfo has an {unknown('distortion', model, _COEFFICIENTS)}")
        if distortion and len(distortion) not in _COEFFICIENTS[model]:
            raise InputError(
                f"CameraInfo has {len(distortion)} coefficients, which {model} cannot have; "
                "calibrate the camera again"
            )
        roi = info.roi
        across = max(int(info.binning_x), 1)
        down = max(int(info.binning_y), 1)
        return cls(
            width=int(roi.width or info.width) // across,
            height=int(roi.height or info.height) // down,
            fx=float(matrix[0, 0]) / across,
            fy=float(matrix[1, 1]) / down,
            cx=float(matrix[0, 2] - roi.x_offset + 0.5) / across - 0.5,
            cy=float(matrix[1, 2] - roi.y_offset + 0.5) / down - 0.5,
            distortion=distortion,
            fisheye=bool(distortion) and model == "equidistant",
        )

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def fov(self) -> tuple[float, float]:
        """rad across and down, were there no distortion."""
        across = np.arctan(np.array([self.cx + 0.5, self.width - self.cx - 0.5]) / self.fx)
        down = np.arctan(np.array([self.cy + 0.5, self.height - self.cy - 0.5]) / self.fy)
        return float(across.sum()), float(down.sum())

    def has_view_of(self, ideal: "Lens") -> bool:
        """Whether scaling alone makes its image that of an undistorted lens."""
        ours, theirs = (
            np.array([each.fx, each.fy, each.cx + 0.5, each.cy + 0.5]) / (each[:2] * 2)
            for each in (self, ideal)
        )
        return not self.distortion and np.allclose(ours, theirs, rtol=0, atol=1e-6)

    def scaled(self, factor: int) -> "Lens":
        """The same view, with `factor` times as many pixels each way."""
        return self._replace(
            width=self.width * factor,
            height=self.height * factor,
            fx=self.fx * factor,
            fy=self.fy * factor,
            cx=(self.cx + 0.5) * factor - 0.5,
            cy=(self.cy + 0.5) * factor - 0.5,
        )

    def turned(self) -> "Lens":
        """The lens of the image turned by half a turn."""
        return self._replace(cx=self.width - 1 - self.cx, cy=self.height - 1 - self.cy)

    def locate(self, ideal: "Lens") -> tuple[Singles, Singles]:
        """The column and row at which this lens sees each pixel of an undistorted one."""
        cv2 = opencv()
        model: Any = cv2.fisheye if self.fisheye else cv2
        columns, rows = model.initUndistortRectifyMap(
            self.matrix,
            np.array(self.distortion or (0.0,) * 4),
            np.eye(3),
            ideal.matrix,
            (ideal.width, ideal.height),
            cv2.CV_32FC1,
        )
        return columns, rows
