"""How one episode looks: its lights, textures, colours and distractors."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import from_vector, rotate, yawed
from simreal_deploy.sim.cameras.textures import Texture, random_colour, random_texture
from simreal_deploy.sim.draw import Draw, generator
from simreal_deploy.sim.surfaces import BODY_SLOTS, GROUND_SLOT, Slot, Surfaces

BACKDROP_SIDE = 64  # pixels
SPREAD = (0.2, 1.5)  # reaches of the robot, between which distractors lie
HALF_SIZES = (0.02, 0.08)  # reaches of the robot
ALIKE = 0.9  # cosine between two colours, above which one may pass for the other in other light
_COLOUR_TRIES = 20
_SHAPES = [
    mujoco.mjtGeom.mjGEOM_BOX,
    mujoco.mjtGeom.mjGEOM_CYLINDER,
    mujoco.mjtGeom.mjGEOM_ELLIPSOID,
]


class Distractor(NamedTuple):
    shape: mujoco.mjtGeom
    size: Floats
    """(3,) m, half of each extent."""
    pos: Floats
    axes: Floats
    """(3, 3) a rotation matrix."""
    colour: Floats


class Appearance:
    """It follows from the seed. Each aspect has its own stream, so one key moves no other."""

    def __init__(
        self, surfaces: Surfaces, draw: Draw, index: int, photographs: Sequence[Texture]
    ) -> None:
        def value(name: str) -> Floats:
            return np.array(draw[f"appearance.{name}"][index])

        def stream(name: str) -> np.random.Generator:
            return generator(draw.seeds[index], f"appearance/{name}")

        self.light_factors = value("light_scale") * value("light_colour")
        """(3,) on red, green and blue."""
        self.ambient = value("ambient_light") * self.light_factors
        azimuth = stream("light").uniform(0, 2 * np.pi)
        axis = np.array([np.cos(azimuth), np.sin(azimuth), 0.0])
        self.light_turn = _matrix(np.array(from_vector(value("light_tilt") * axis)))
        """(3, 3)"""
        shifts = stream("tint").uniform(-1, 1, (len(surfaces.part), 3))[surfaces.objects]
        tinted = surfaces.colours[surfaces.objects, :3] + value("object_tint") * shifts
        self.object_colours = np.clip(tinted, 0, 1)
        """(geoms of loose objects, 3)"""
        self.textures: dict[Slot, Texture] = {}
        self.textured: dict[Slot, list[int]] = {}
        """The geoms that show each."""
        self.backdrop: Texture | None = None
        """For wherever the camera sees nothing."""
        if chance := float(value("textures")):
            self._draw_textures(surfaces, chance, stream("textures"), photographs)
        random = stream("distractors")
        count = round(float(value("distractors")))
        self.distractors = [_distractor(surfaces, random) for _ in range(count)]

    def _draw_textures(
        self,
        surfaces: Surfaces,
        chance: float,
        random: np.random.Generator,
        photographs: Sequence[Texture],
    ) -> None:
        parts = surfaces.part.max(initial=0) + 1
        ground, backdrop = random.random(2) < chance
        chosen = surfaces.others & (random.random(parts) < chance)[surfaces.part]
        numbers = random.integers(len(BODY_SLOTS), size=parts)[surfaces.part]
        geoms = {slot: chosen & (numbers == number) for number, slot in enumerate(BODY_SLOTS)}
        geoms[GROUND_SLOT] = surfaces.ground & ground
        for slot, flags in geoms.items():
            self.textures[slot] = random_texture(random, slot.side, photographs)
            self.textured[slot] = np.flatnonzero(flags).tolist()
        # Or its seams would lie in one place, where a network could learn them as landmarks.
        shift = random.integers(GROUND_SLOT.side, size=2).tolist()
        self.textures[GROUND_SLOT] = np.roll(self.textures[GROUND_SLOT], shift, axis=(0, 1))
        if backdrop:
            self.backdrop = random_texture(random, BACKDROP_SIDE, photographs)


def _matrix(quat: Floats) -> Floats:
    return np.array(rotate(quat, np.eye(3)))


def _distractor(surfaces: Surfaces, random: np.random.Generator) -> Distractor:
    shape = _SHAPES[random.integers(len(_SHAPES))]
    size = surfaces.reach * random.uniform(*HALF_SIZES, 3)
    if shape == mujoco.mjtGeom.mjGEOM_CYLINDER:
        size[1] = size[0]
    bearing, yaw = random.uniform(0, 2 * np.pi, 2)
    distance = surfaces.reach * np.sqrt(random.uniform(*np.square(SPREAD)))
    offset = np.array([distance * np.cos(bearing), distance * np.sin(bearing), size[2]])
    colour = _unlike(surfaces.colours[surfaces.objects, :3], random)
    return Distractor(shape, size, surfaces.centre + offset, _matrix(np.array(yawed(yaw))), colour)


def _unlike(colours: Floats, random: np.random.Generator) -> Floats:
    """A distractor with an object's colour would be a second such object, and no distraction."""
    lengths = np.linalg.norm(colours, axis=1)
    for _ in range(_COLOUR_TRIES):  # objects of every colour leave none free
        colour = random_colour(random)
        if (colours @ colour <= ALIKE * lengths * np.linalg.norm(colour)).all():
            break
    return colour
