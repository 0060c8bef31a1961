"""RGB frames, rendered offscreen with OpenGL."""

import copy

import mujoco
import numpy as np

from simreal_deploy.common.opencv import opencv
from simreal_deploy.common.opengl import Offscreen
from simreal_deploy.robot.camera import Camera, Pixels
from simreal_deploy.sim.cameras.appearance import Appearance
from simreal_deploy.sim.cameras.depth_rays import ignored_geoms, visible_geoms
from simreal_deploy.sim.cameras.photographs import photographs_of
from simreal_deploy.sim.cameras.viewpoint import Viewpoint
from simreal_deploy.sim.keys.appearance import MAX_DISTRACTORS, AppearanceWorld
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.surfaces import Surfaces

CLIP = (0.01, 100.0)  # m; OpenGL needs both planes, where the camera states neither
SPARE_GEOMS = 1000  # for tendons and the like
CLEARANCE = 2.0  # of a distractor's largest half extent: it is not drawn nearer to an object

_KEYS = [f"appearance.{name}" for name in AppearanceWorld.quantities()]
_LIGHT_COLOURS = ("ambient", "diffuse", "specular")


class RgbImager:
    """It has no shadows, reflections or multisampling, which cost 15 times as much on a CPU."""

    def __init__(self, plant: Plant, camera: Camera) -> None:
        robot = plant.robot
        self._camera = camera
        self._draw = plant.draw
        self._photographs = photographs_of(plant.draw.world)
        self._model = model = copy.copy(plant.model)
        self._surfaces = Surfaces(robot, model)
        self._seen = visible_geoms(robot, model) & ~ignored_geoms(robot, model, camera)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._options.geomgroup[1:] = 0
        self._set_quality()
        self._scene = mujoco.MjvScene(model, model.ngeom + MAX_DISTRACTORS + SPARE_GEOMS)
        flags = mujoco.mjtRndFlag
        self._scene.flags[[int(flags.mjRND_SHADOW), int(flags.mjRND_REFLECTION)]] = False
        self._eye = mujoco.MjvCamera()
        self._eye.type = mujoco.mjtCamera.mjCAMERA_USER
        self._offscreen = Offscreen(model)
        self._looks: dict[int, tuple[object, Appearance]] = {}
        self._uploaded: Appearance | None = None
        self._backdrop: Pixels | None = None

    def _set_quality(self) -> None:
        visual = self._model.vis
        visual.global_.offwidth = self._camera.width
        visual.global_.offheight = self._camera.height
        visual.quality.shadowsize = 0
        visual.quality.offsamples = 0
        # On a CPU, a small image costs by its vertices. It cannot show more sides than these.
        visual.quality.numslices = int(np.clip(self._camera.width // 12, 8, 28))
        visual.quality.numstacks = visual.quality.numslices // 2
        visual.quality.numquads = 1

    def draw(
        self, model: mujoco.MjModel, data: mujoco.MjData, view: Viewpoint, index: int
    ) -> Pixels:
        look = self._look(index)
        if look is not self._uploaded:
            self._upload(look)
        model.geom_group[:] = ~self._seen
        model.geom_rgba[self._surfaces.objects, :3] = look.object_colours
        for slot, geoms in look.textured.items():
            model.geom_matid[geoms] = model.material(slot.name).id
            model.geom_rgba[geoms, :3] = 1.0
        for stage in (mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex, mujoco.mj_tendon):
            stage(model, data)
        self._aim(view)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._options, None, self._eye, everything, self._scene)
        self._light(look)
        self._add_distractors(data, look)
        pixels, covered = self._offscreen.render(self._scene)
        if self._backdrop is not None:
            np.copyto(pixels, self._backdrop, where=~covered[..., None])
        return pixels

    def _look(self, index: int) -> Appearance:
        """Of the simulation's present episode."""
        draw = self._draw
        drawn = np.ravel(draw.seeds[index]).tolist(), [draw[key][index].tolist() for key in _KEYS]
        if index not in self._looks or self._looks[index][0] != drawn:
            self._looks[index] = drawn, Appearance(self._surfaces, draw, index, self._photographs)
        return self._looks[index][1]

    def _upload(self, look: Appearance) -> None:
        model = self._model
        for slot, texture in look.textures.items():
            own = model.texture(slot.name)
            own.data.reshape(-1, *texture.shape)[:] = texture  # on each of a cube's faces
            self._offscreen.upload_texture(model, own.id)
        self._backdrop = None
        if look.backdrop is not None:
            size = self._camera.width, self._camera.height
            lit = opencv().resize(look.backdrop, size) * look.light_factors.astype(np.float32)
            self._backdrop = np.minimum(lit, 255).astype(np.uint8)
        self._uploaded = look

    def _aim(self, view: Viewpoint) -> None:
        """At the near plane, a side of the image spans 2 near tan(fov / 2) fov_scale."""
        camera = self._camera
        near = camera.near or CLIP[0]
        width, height = 2 * near * np.tan(np.array(camera.fov) / 2) * view.fov_scale
        across, down = camera.centre
        for eye in self._scene.camera:
            eye.pos = view.position
            eye.forward = view.axes[:, 0]
            eye.up = view.axes[:, 2]
            eye.frustum_near = near
            eye.frustum_far = camera.far or near + CLIP[1]
            eye.frustum_width = width / 2
            eye.frustum_center = (0.5 - across) * width
            eye.frustum_top = down * height
            eye.frustum_bottom = (down - 1) * height

    def _light(self, look: Appearance) -> None:
        scene = self._scene
        centre = self._surfaces.centre
        for light in scene.lights[: scene.nlight]:
            for name in _LIGHT_COLOURS:
                getattr(light, name)[:] *= look.light_factors
            if not light.headlight:
                light.pos = centre + look.light_turn @ (light.pos - centre)
                light.dir = look.light_turn @ light.dir
        if scene.nlight:  # the headlight comes first, and reaches everywhere
            scene.lights[0].ambient += look.ambient

    def _add_distractors(self, data: mujoco.MjData, look: Appearance) -> None:
        if not look.distractors:
            return
        scene = self._scene
        objects = self._surfaces.objects
        places = np.array([each.pos for each in look.distractors])
        room = CLEARANCE * np.max([each.size for each in look.distractors], axis=1)
        distances = np.linalg.norm(places[:, None] - data.geom_xpos[objects], axis=2)
        clear = (distances - self._model.geom_rbound[objects] > room[:, None]).all(axis=1)
        for at in np.flatnonzero(clear)[: scene.maxgeom - scene.ngeom]:
            shape, size, pos, axes, colour = look.distractors[at]
            if shape == mujoco.mjtGeom.mjGEOM_CYLINDER:
                size = size[[0, 2, 2]]  # radius and half height
            rgba = np.array([*colour, 1.0], np.float32)
            mujoco.mjv_initGeom(scene.geoms[scene.ngeom], shape, size, pos, axes.ravel(), rgba)
            scene.ngeom += 1
