"""The real and the simulated image of one camera at one pose, and how far the cameras are apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.commissioning.alignment.ground import Plane, fit_plane, tilt_between
from simreal_deploy.commissioning.alignment.look import Look
from simreal_deploy.commissioning.alignment.outline import match_outline
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.imaging.fit import Fit, lens_of
from simreal_deploy.imaging.flaws import find_flaw
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.policy.images.steps import Crop
from simreal_deploy.rendering.log_poses import LogPoses
from simreal_deploy.robot.camera import Camera, Pixels
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.cameras.depth_rays import DepthRays
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.cameras.snapshot import snapshots

SIDE = 320  # pixels; a frame may be too coarse to show a degree
FLAT = 2e-3  # m, within which simulated points are of one level
LEAST_GROUND = 0.05  # of the image
# For each of roll, pitch and yaw: what undoes a positive error, and a negative one.
_TURNS = (
    ("roll it anticlockwise", "roll it clockwise"),
    ("tilt it up", "tilt it down"),
    ("pan it right", "pan it left"),
)
GOOD_ANGLE = np.radians(0.5)
GOOD_HEIGHT = 0.01  # m


@dataclass(frozen=True, kw_only=True)
class Overlay:
    real: Pixels
    simulated: Pixels
    silhouette: Flags
    """Where the simulated camera sees the robot."""
    angles: Floats
    """(3,) rad: roll, pitch and yaw of the real camera in the simulated one's frame, or NaN."""
    height: float = np.nan
    """m by which the real camera is further from the ground."""
    basis: str
    """What the figures come from, or why there are none."""
    notes: list[str]
    """What was assumed."""

    def advice(self) -> Iterator[tuple[str, str, str]]:
        """Each known figure's name, its error, and what to do, as seen from behind the camera."""
        for name, angle, turns in zip(("roll", "pitch", "yaw"), self.angles, _TURNS, strict=True):
            if np.isfinite(angle):
                move = f"{turns[int(angle < 0)]} by {abs(np.degrees(angle)):.1f} deg"
                yield name, f"{np.degrees(angle):+.1f} deg", move if abs(angle) > GOOD_ANGLE else ""
        if np.isfinite(height := self.height):
            move = f"{'lower' if height > 0 else 'raise'} it by {abs(100 * height):.1f} cm"
            yield "height", f"{100 * height:+.1f} cm", move if abs(height) > GOOD_HEIGHT else ""


class Aligner:
    def __init__(self, robot: Robot, name: str, spec: ImageSpec) -> None:
        self._robot = robot
        self._spec = _resized(spec)
        camera = self._spec.camera
        rays = camera.model_copy(update={"kind": "depth"})
        self._depth = FrameRenderer.alone(robot, None, 0, name, rays)
        model = self._depth.plant.model
        self._own = model.body_rootid[model.geom_bodyid] == robot.root_body
        colour = camera.kind == "rgb"
        self._colour = FrameRenderer(self._depth.plant, name, camera) if colour else None

    def compare(self, look: Look) -> Overlay:
        camera = self._spec.camera
        fit = Fit(self._spec, look.image.shape, look.lens, upside_down=look.upside_down)
        real = fit(look.image)
        if flaw := find_flaw(real[self._spec.kept_region()]):
            raise InputError(flaw.text, field="the image")
        snapshot, notes = self._snapshot(look)
        depth = self._depth.render(snapshot)
        assert isinstance(self._depth.imager, DepthRays)
        silhouette = self._own[self._depth.imager.hits].reshape(depth.shape) & np.isfinite(depth)
        unknown = Overlay(
            real=real,
            simulated=self._colour.render(snapshot) if self._colour else depth,
            silhouette=silhouette,
            angles=np.full(3, np.nan),
            basis="",
            notes=notes,
        )
        if camera.kind == "depth":
            seen = np.where(_in_view(look, camera), real, np.nan)
            return self._by_ground(replace(unknown, real=seen))
        if match := match_outline(silhouette, real, camera):
            basis = f"{match.share:.0%} of the robot's outline lies on edges of the real image"
            return replace(unknown, angles=match.angles, basis=basis)
        basis = (
            "the robot's outline is not found within 15 deg; bring more of the robot into view, "
            "before a plain background, or go by the pictures"
        )
        return replace(unknown, basis=basis)

    def _snapshot(self, look: Look) -> tuple[Floats, list[str]]:
        """Odometry's height is arbitrary, so the robot is put on the floor."""
        columns = {n: v for n, v in look.pose.columns.items() if n in ("joint_pos", "base_quat")}
        poses = LogPoses(self._robot, replace(look.pose, columns=columns), np.zeros(1, int))
        snapshot = snapshots(self._depth.plant.batch)[0]
        snapshot[: poses.qpos.shape[1]] = poses.qpos[0]
        notes = [*look.pose.assumptions, *(n for n in poses.notes if "base_pos" not in n)]
        return snapshot, notes

    def _by_ground(self, overlay: Overlay) -> Overlay:
        """The ground is the level that most simulated pixels are on: a floor, or a table."""
        rays = self._spec.camera.rays()
        up = self._depth.viewpoint.axes[2]
        with np.errstate(invalid="ignore"):
            below = np.where(overlay.silhouette, np.nan, -overlay.simulated * (rays @ up))
            points = overlay.real[..., None] * rays
        levels, counts = np.unique(np.rint(below[np.isfinite(below)] / FLAT), return_counts=True)
        ground = np.abs(below / FLAT - (levels[counts.argmax()] if len(levels) else 0)) < 1
        if ground.mean() < LEAST_GROUND:
            basis = "the simulated camera sees no ground; pose the robot so that it does"
            return replace(overlay, basis=basis)
        simulated = Plane(up, float(np.median(below[ground])))
        if (found := fit_plane(points[ground], up)) is None:
            basis = "the real image shows no level ground there; clear the floor before the camera"
            return replace(overlay, basis=basis)
        real, share = found
        return replace(
            overlay,
            angles=tilt_between(simulated, real),
            height=real.height - simulated.height,
            basis=(
                f"a plane fits {share:.0%} of the pixels that should be ground, {real.height:.3f} "
                "m from the camera; a turn about the vertical does not show in it"
            ),
        )


def _resized(spec: ImageSpec) -> ImageSpec:
    """The same view at `SIDE` pixels and with no far limit, of which the steps keep the same."""
    old = spec.camera
    scale = SIDE / max(old.width, old.height)
    width, height = (max(round(scale * side), 1) for side in (old.width, old.height))
    rows, columns = spec.kept_region()
    crop = Crop(
        step="crop",
        top=int(scale * rows.start),
        bottom=int(scale * (old.height - rows.stop)),
        left=int(scale * columns.start),
        right=int(scale * (old.width - columns.stop)),
    )
    camera = old.model_copy(update={"width": width, "height": height, "far": None})
    return spec.model_copy(update={"camera": camera, "steps": [crop]})


def _in_view(look: Look, camera: Camera) -> Flags:
    """The pixels that the real camera sees. In the others, `Fit` repeats its edge."""
    ideal = lens_of(camera)
    columns, rows = look.lens.locate(ideal.turned() if look.upside_down else ideal)
    inside = (np.abs(columns - (look.lens.width - 1) / 2) <= look.lens.width / 2) & (
        np.abs(rows - (look.lens.height - 1) / 2) <= look.lens.height / 2
    )
    return np.asarray(inside[::-1, ::-1] if look.upside_down else inside)
