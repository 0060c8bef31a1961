"""Makes a real camera's image a frame of training's camera."""

import math

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.opencv import opencv
from simreal_deploy.imaging.decode import metres
from simreal_deploy.imaging.lens import Lens
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import Camera, Pixels

# Of the frame's size, by which the real view may fall short at a side. Two cameras of one model
# differ by about that much.
SHORTFALL = 0.01
ASPECT_TOLERANCE = 0.01  # 848 x 480 is sold as 16:9
MEDIAN_SIDE = 3  # depths each way in a pixel's footprint
_KINDS = {2: "depth", 3: "rgb"}


def lens_of(camera: Camera) -> Lens:
    return Lens(camera.width, camera.height, *camera.intrinsics)


def within_range(frame: Pixels, camera: Camera) -> Pixels:
    """What lies beyond training's `far` is no hit. This hides a wrong scale, so judge first."""
    if camera.kind != "depth" or camera.far is None:
        return frame
    return np.where(frame > camera.far, np.float32(np.inf), frame)


class Fit:
    """Each pixel of the frame is looked up where the real camera sees the same ray.

    That crops by field of view, undistorts and resizes at once. Colour is averaged over the
    pixel's footprint. Depth is the median of the measured points in it, so that neither a hole
    nor the two sides of an edge make a distance at which nothing is.
    """

    def __init__(
        self,
        spec: ImageSpec,
        shape: tuple[int, ...],
        lens: Lens | None = None,
        *,
        upside_down: bool = False,
    ) -> None:
        """`shape` is a decoded image's. `lens` is needed where the bundle has a `fov`."""
        self._camera = camera = spec.camera
        if (kind := _KINDS[len(shape)]) != camera.kind:
            raise InputError(
                f"the image is {kind}, but the policy needs {camera.kind}; name another topic"
            )
        real, ideal = _lenses(camera, shape, lens)
        self._upside_down = upside_down
        self._flip = np.s_[::-1, ::-1] if upside_down else np.s_[:, :]
        ideal = ideal.turned() if upside_down else ideal
        self._require_view(real, ideal, spec.kept_region())
        shrink = max(real.fx / ideal.fx, real.fy / ideal.fy)
        self._maps = None
        if kind == "depth":
            side = MEDIAN_SIDE if shrink >= 2 else 1
            self._points = self._footprints(real, ideal, side)
        elif shrink < 1 or not real.has_view_of(ideal):
            side = max(math.ceil(shrink - 1e-3), 1)
            self._maps = opencv().convertMaps(*real.locate(ideal.scaled(side)), opencv().CV_16SC2)

    def _require_view(self, real: Lens, ideal: Lens, kept: tuple[slice, slice]) -> None:
        columns, rows = (each[self._flip][kept] for each in real.locate(ideal))
        short = [
            side
            for side, places, size, pixels, shrink in (
                ("across", columns, real.width, ideal.width, real.fx / ideal.fx),
                ("down", rows, real.height, ideal.height, real.fy / ideal.fy),
            )
            if np.abs(places - (size - 1) / 2).max() > size / 2 + SHORTFALL * pixels * shrink
        ]
        if short:
            seen, wanted = (
                " by ".join(f"{a:.1f}" for a in np.degrees(x.fov)) for x in (real, ideal)
            )
            raise InputError(
                f"the camera sees {seen} degrees, too little {' and '.join(short)} for what the "
                f"policy keeps of training's {wanted}; choose a wider mode or lens, or train with "
                "this camera's view"
            )

    def _footprints(self, real: Lens, ideal: Lens, side: int) -> Pixels:
        """(height, width, side^2) indices into the real image."""
        columns, rows = (np.rint(each[self._flip]) for each in real.locate(ideal.scaled(side)))
        flat = rows.clip(0, real.height - 1).astype(np.intp) * real.width
        flat += columns.clip(0, real.width - 1).astype(np.intp)
        grouped = flat.reshape(ideal.height, side, ideal.width, side).swapaxes(1, 2)
        return grouped.reshape(ideal.height, ideal.width, side * side)

    def __call__(self, image: Pixels, depth_unit: float | None = None) -> Pixels:
        """Beyond the real view, which the steps crop away, its edge is repeated.

        Depth may be as `unpack` gives it, so that only the points in use are converted.
        """
        if self._camera.kind == "depth":
            return _median(metres(image.take(self._points), depth_unit))
        cv2 = opencv()
        if self._maps:
            image = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        size = self._camera.width, self._camera.height
        frame = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.rotate(frame, cv2.ROTATE_180) if self._upside_down else frame)


def _lenses(camera: Camera, shape: tuple[int, ...], lens: Lens | None) -> tuple[Lens, Lens]:
    """The real one and training's. Without a `fov`, both are given one and the same view."""
    height, width = shape[:2]
    if camera.fov is None:
        if abs(width * camera.height / (height * camera.width) - 1) > ASPECT_TOLERANCE:
            raise InputError(
                f"the image is {width} x {height}, of another aspect ratio than training's "
                f"{camera.width} x {camera.height}; choose such a mode, or give the camera's "
                "`fov` in policy.yaml so that it can be cropped"
            )
        real, ideal = (
            Lens(w, h, w, h, (w - 1) / 2, (h - 1) / 2)
            for w, h in ((width, height), (camera.width, camera.height))
        )
        return real, ideal
    if lens is None:
        raise InputError("no CameraInfo has come, and the image is cropped by its field of view")
    if (lens.width, lens.height) != (width, height):
        raise InputError(
            f"the image is {width} x {height}, but CameraInfo is for {lens.width} x "
            f"{lens.height}; name this image's own `camera_info`, or calibrate at this size"
        )
    return lens, lens_of(camera)


def _median(points: Singles) -> Singles:
    """Along the last axis, of those that are not NaN; the nearer, if two are in the middle."""
    if points.shape[-1] == 1:
        return points[..., 0]
    points.sort(axis=-1)  # NaN goes last
    measured = points.shape[-1] - np.isnan(points).sum(axis=-1, keepdims=True)
    return np.take_along_axis(points, np.maximum(measured - 1, 0) // 2, axis=-1)[..., 0]
