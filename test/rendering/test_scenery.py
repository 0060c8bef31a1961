import mujoco
import numpy as np
import pytest
from support import robots, urdfs

from simreal_deploy import World
from simreal_deploy.rendering.scenery import scenery
from simreal_deploy.robot.shapes import shown_geoms
from simreal_deploy.sim.plant import Plant

VISUAL = f"""<visual><origin xyz="0 0 0.5"/><geometry>{urdfs.mesh("shell.dae")}</geometry>
<material name="paint"><color rgba="0 1 0 1"/></material></visual>"""


@pytest.fixture
def leg(tmp_path):
    """Its shin has a visual mesh, and the other links only their boxes."""
    shin = urdfs.link("shin", extra=VISUAL) + urdfs.joint("knee", "thigh", "shin")
    return robots.write_robot(tmp_path, urdfs.leg(shin), "leg.urdf")


def test_a_urdf_is_drawn_with_its_visuals_in_place_of_its_collision_shapes(leg, tmp_path):
    (tmp_path / "shell.dae").write_text(urdfs.collada(0.001))
    plant = Plant(leg, world=World.model_validate({"joints": {".*": {"backlash": 0.01}}}))
    model = scenery(leg, plant).model
    (shin,) = shown_geoms(model, [model.body("shin").id])
    assert model.geom_type[shin] == mujoco.mjtGeom.mjGEOM_MESH
    assert model.geom_rgba[shin].tolist() == [0, 1, 0, 1]
    assert model.geom_pos[shin] == pytest.approx([0.125, 0.025, 0.525], abs=1e-6)  # its centroid
    assert model.geom_group[model.body("thigh").geomadr[0]] == 0
    assert (model.nq, plant.model.nmesh) == (plant.model.nq, 0)
    assert np.array_equal(model.body_mass, plant.model.body_mass)


def test_a_missing_visual_leaves_the_collision_shape_and_is_told_of(leg):
    model, (note,) = scenery(leg)
    assert ("left out" in note, "shell.dae" in note) == (True, True)
    assert not model.geom_group.any()
