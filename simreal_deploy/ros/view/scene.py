"""The robot in 3D."""

import itertools

import numpy as np
import viser

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.figure import Figure
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import Shape, shapes

TRIANGLES = 200_000  # some 4 MB, for a page that may be at the end of a tunnel
STILL = 1e-4  # m, or of a quaternion: a smaller change is not sent
GHOST_COLOUR = (0.2, 0.55, 1.0)
GHOST_OPACITY = 0.35
_DIRECTIONS = np.array([each for each in itertools.product((-1, 0, 1), repeat=3) if any(each)])


def _draw(scene: viser.SceneApi, name: str, shape: Shape) -> None:
    red, green, blue, opacity = shape.colour
    scene.add_mesh_simple(
        name,
        shape.vertices.astype(np.float32),
        shape.faces.astype(np.uint32),
        color=(round(255 * red), round(255 * green), round(255 * blue)),
        opacity=opacity if opacity < 1 else None,
        cast_shadow=opacity == 1,
        receive_shadow=False,
    )


class RobotMeshes:
    """One copy of the robot. Its frames nest as its bodies do, so a hinge costs one message."""

    def __init__(self, scene: viser.SceneApi, name: str, figure: Figure, looks: list[Shape]):
        self.figure = figure
        self.root = scene.add_frame(name, show_axes=False)
        paths = {0: name}
        for body, parent in zip(figure.bodies, figure.parents, strict=True):
            paths[body] = f"{paths[parent]}/{body}"
        self._frames = [scene.add_frame(paths[body], show_axes=False) for body in figure.bodies]
        self._shown = np.full((len(self._frames), 7), np.inf)
        for number, shape in enumerate(looks):
            _draw(scene, f"{paths[shape.body]}/shape{number}", shape)

    def show(self, joint_pos: Floats, base: Floats | None = None) -> None:
        """As for `Figure.pose`."""
        poses = self.figure.pose(joint_pos, base)
        for field, part in (("position", slice(3)), ("wxyz", slice(3, 7))):
            moved = np.abs(poses[:, part] - self._shown[:, part]).max(axis=1) > STILL
            self._shown[moved, part] = poses[moved, part]
            for at in np.flatnonzero(moved):
                setattr(self._frames[at], field, poses[at, part])


class Scene:
    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self._server = server
        self._robot = robot
        scene = server.scene
        model = robot.source.model
        figure = Figure(robot)
        self._looks = shapes(model, figure.bodies, TRIANGLES)
        self._world = scene.add_frame("/world", show_axes=False)
        self.robot = RobotMeshes(scene, "/world/robot", figure, self._looks)
        self.scenery = scene.add_frame("/world/scenery", show_axes=False)
        self.robot.show(model.qpos0[model.jnt_qposadr[robot.joint_ids]])
        fixtures = set(np.flatnonzero(model.body_weldid == 0).tolist()) - set(figure.bodies)
        for number, shape in enumerate(shapes(model, fixtures, TRIANGLES)):
            placed = self._placed(shape.body, shape.vertices)
            _draw(scene, f"/world/scenery/{number}", shape._replace(vertices=placed))
        self._outline = [
            (each.body, each.vertices[(each.vertices @ _DIRECTIONS.T).argmax(axis=0)])
            for each in self._looks
        ] or [(body, np.zeros((1, 3))) for body in figure.bodies]

        points = self._points()
        low, high = points.min(axis=0), points.max(axis=0)
        size = max(float(np.linalg.norm(high - low)), 0.1)
        floor = min(float(low[2]), 0.0)
        self.size = size
        """m, across the robot at rest."""
        self._floor = 0.0 if robot.floating else floor
        self._grid = scene.add_grid(
            "/world/grid",
            width=30.0,
            height=30.0,
            cell_size=0.25 if robot.floating else 0.1,
            section_color=(170, 170, 170),
            fade_distance=10 * size,
            shadow_opacity=0.25,
            position=(0.0, 0.0, self._floor),
        )
        middle = (low + high) / 2
        if robot.floating:  # `show` keeps it above the origin
            middle = np.array([0.0, 0.0, (high[2] - low[2]) / 2])
        server.initial_camera.look_at = middle
        server.initial_camera.position = middle + size * np.array([0.7, -1.05, 0.45])

    def add_ghost(self, name: str) -> RobotMeshes:
        """A translucent copy, to be posed by its own `show`."""
        looks = [each._replace(colour=(*GHOST_COLOUR, GHOST_OPACITY)) for each in self._looks]
        return RobotMeshes(self._server.scene, f"/world/ghost_{name}", Figure(self._robot), looks)

    def on_the_floor(self, joint_pos: Floats, imu_quat: Floats) -> Floats:
        """The base's pose for a robot that knows only its tilt: its lowest point is at zero."""
        figure = self.robot.figure
        base = figure.base_from_imu(joint_pos, np.zeros(3), imu_quat)
        figure.pose(joint_pos, base)
        base[2] -= self._points()[:, 2].min()
        return base

    def show(self, joint_pos: Floats, base: Floats | None, *, follow: bool) -> None:
        """To follow, the world moves and the camera does not, which leaves that to the user."""
        with self._server.atomic():
            self.robot.show(joint_pos, base)
            if base is not None:
                self._grid.position = (round(base[0]), round(base[1]), self._floor)
                if follow:
                    self._world.position = (-base[0], -base[1], 0.0)

    def _placed(self, body: int, points: Floats) -> Floats:
        data = self.robot.figure.data
        return np.asarray(points @ data.xmat[body].reshape(3, 3).T + data.xpos[body])

    def _points(self) -> Floats:
        return np.vstack([self._placed(*each) for each in self._outline])
