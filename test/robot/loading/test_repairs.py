"""Models that ROS, PhysX or an earlier MuJoCo load, and this MuJoCo does not."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh
from support.robots import ARM, told, write_robot
from support.urdfs import BOX, INERTIAL, LIMIT, collada, joint, leg, link, mesh, write_mesh

from simreal_deploy import InputError, Robot
from simreal_deploy.robot.shapes import shapes

SHOW_VISUALS = '<mujoco><compiler discardvisual="false"/></mujoco>'
RED = '<material name="red"><color rgba="1 0 0 1"/></material>'


def load(folder, text, **settings):
    return write_robot(folder, text, "leg.urdf", **settings)


def with_part(inside, kind="revolute"):
    return leg(f'<link name="part">{inside}</link>', joint("knee", "thigh", "part", kind))


def inertial(mass, ixx, iyy, izz):
    moments = f'ixx="{ixx}" iyy="{iyy}" izz="{izz}" ixy="0" ixz="0" iyz="0"'
    return f'<inertial><mass value="{mass}"/><inertia {moments}/></inertial>'


def bounds(robot):
    """Of the base's shapes, in its frame."""
    (shape,) = shapes(robot.source.model, [robot.root_body], 10**6)
    return np.array([shape.vertices.min(axis=0), shape.vertices.max(axis=0)])


def test_of_several_materials_and_inertials_the_first_counts(tmp_path):
    visual = f"<visual><geometry>{BOX}</geometry>{RED}<material name='blue'/></visual>"
    robot = load(tmp_path, with_part(INERTIAL + inertial(7, 1, 1, 1) + visual))
    assert robot.source.model.body("part").mass == 1
    assert told(robot, "<material>", "part")
    assert told(robot, "<inertial>", "part")


def test_a_message_points_at_the_line_of_the_original(tmp_path):
    text = leg("<!-- two\nlines -->\n\n", link("shin"), joint("knee", "thigh", "shin", "bendy"))
    with pytest.raises(InputError, match=r"leg.urdf: MuJoCo cannot load it .*line 5"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("given", "moments", "words"),
    [
        (inertial(1, 1, 1, 3), [1.503, 1.503, 3], "impossible"),
        (inertial(1, -1, 2, 2), [0.004, 2.502, 2.502], "impossible"),
        ('<inertial><mass value="4.18879"/></inertial>', [0.016755] * 3, "ball of water"),
    ],
    ids=["triangle-inequality", "negative", "missing"],
)
def test_an_inertia_is_made_possible(tmp_path, given, moments, words):
    robot = load(tmp_path, with_part(given))
    assert sorted(robot.source.model.body("part").inertia) == pytest.approx(moments, rel=1e-3)
    assert robot.source.model.body("thigh").inertia.tolist() == [0.01] * 3
    assert told(robot, words, "part")


def test_a_moving_link_without_a_mass_gets_a_small_one(tmp_path):
    robot = load(tmp_path, with_part(""))
    assert robot.source.model.body("part").mass == 0.01
    assert told(robot, "10 g", "part")


@pytest.mark.parametrize(("kind", "mass"), [("fixed", 0), ("revolute", 1)])
def test_shapes_weigh_only_where_nothing_states_a_mass(tmp_path, kind, mass):
    robot = load(tmp_path, with_part(f"<collision><geometry>{BOX}</geometry></collision>", kind))
    assert robot.source.model.body("part").mass == pytest.approx(mass)
    assert told(robot, "without an <inertial>", "part")


def test_what_exporters_leave_in_a_urdf_is_tolerated(tmp_path):
    point = '<collision><geometry><sphere radius="0"/></geometry></collision>'
    locked = '<limit lower="0" upper="0" effort="-1" velocity="0"/><mimic joint="gone"/>'
    colour = '<material name="odd"><color rgba="1 0 0"/></material>'
    parts = link("shin", extra=point), joint("knee", "thigh", "shin", inside=locked), colour
    robot = load(tmp_path, leg(*parts, "<!-- a -- b -->"))
    assert robot.joint_range[1].tolist() == [-np.inf, np.inf]
    assert robot.max_torque.tolist() == [5, np.inf]
    for words in (("size", "shin"), ("empty range", "knee"), ("mimic", "knee"), ("grey", "odd")):
        assert told(robot, *words)


def test_a_collada_mesh_has_its_unit_and_its_nodes_and_keeps_its_axes(tmp_path):
    (tmp_path / "base.DAE").write_text(collada(unit=0.001))
    robot = load(tmp_path, leg(shape='<mesh filename="base.DAE" scale="1 2 1"/>'))
    assert bounds(robot) == pytest.approx(np.array([[0.1, 0, 0], [0.2, 0.2, 0.1]]), abs=1e-6)
    assert told(robot, "converted", "base.DAE")


@pytest.mark.parametrize("kind", ["stl_ascii", "ply", "glb"])
def test_other_mesh_formats_are_converted(tmp_path, kind):
    name = f"base.{kind[:3]}"
    trimesh.creation.box([0.2, 0.4, 0.1]).export(tmp_path / name, file_type=kind)
    robot = load(tmp_path, leg(shape=mesh(name)))
    assert bounds(robot)[1] == pytest.approx([0.1, 0.2, 0.05], abs=1e-6)


@pytest.mark.slow
def test_a_dense_mesh_is_thinned_and_keeps_its_size(tmp_path):
    box = trimesh.creation.box([0.2, 0.2, 0.2]).subdivide_to_size(0.0025, max_iter=12)
    box += trimesh.creation.icosphere(4, radius=0.05)
    assert len(box.faces) > 200_000
    box.export(tmp_path / "base.stl")
    robot = load(tmp_path, leg(shape=mesh("base.stl")))
    assert robot.source.model.nmeshface <= 20_000
    assert bounds(robot)[1] == pytest.approx([0.1] * 3, abs=1e-3)


@pytest.mark.parametrize("solid", [0, 1])
def test_a_flat_mesh_gets_a_thickness_and_hardly_any_mass(tmp_path, solid):
    (tmp_path / "label.obj").write_text(
        "v 0 0 0\nv .1 0 0\nv .1 .1 0\nv 0 .1 0\nf 1 2 3\nf 1 3 4\n"
    )
    label = f'<joint name="elbow"/><geom type="mesh" mesh="label" contype="{solid}"/>'
    model = ARM.replace('<joint name="elbow"/>', label)
    model = model.replace("<actuator>", '<asset><mesh file="label.obj"/></asset><actuator>')
    robot = write_robot(tmp_path, model)
    assert robot.source.model.body("lower").mass == pytest.approx(0.301, abs=1e-4)
    assert told(robot, "without a volume", "label.obj")


def test_a_missing_visual_mesh_is_left_out(tmp_path):
    visual = f"<visual><geometry>{mesh('package://gone/cover.dae')}</geometry></visual>"
    robot = load(
        tmp_path, leg(link("shin", extra=visual), joint("knee", "thigh", "shin"), SHOW_VISUALS)
    )
    assert robot.source.model.ngeom == 3
    assert told(robot, "left out", "cover.dae")


def test_a_pointer_in_place_of_a_collision_mesh_is_refused(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (tmp_path / "base.stl").write_text(pointer)
    with pytest.raises(InputError, match=r"leg.urdf: .*base.stl: holds no triangles.*git lfs pull"):
        load(tmp_path, leg(shape=mesh("base.stl")))


@pytest.mark.parametrize(
    "address", ["/home/author/leg/meshes/base.obj", r"C:\leg\meshes\base.obj", "../Meshes/BASE.OBJ"]
)
def test_a_displaced_mesh_is_found_and_the_user_is_told(tmp_path, address):
    write_mesh(tmp_path / "meshes/base.obj")
    assert told(load(tmp_path / "urdf", leg(shape=mesh(address))), "../meshes", "base.obj")


def test_a_package_is_known_by_its_manifest(tmp_path):
    write_mesh(tmp_path / "vendor/parts-main/base.obj")
    (tmp_path / "vendor/parts-main/package.xml").write_text("<package><name>parts</name></package>")
    robot = load(tmp_path / "leg/urdf", leg(shape=mesh("package://parts/base.obj")))
    assert robot.source.model.nmesh == 1


def test_retired_options_are_translated_also_in_includes(tmp_path):
    write_mesh(tmp_path / "parts/palm.obj")
    (tmp_path / "parts/old.xml").write_text(
        '<mujoco><option apirate="100" mpr_iterations="7"><flag sensornoise="enable"/></option>'
        '<asset><mesh file="parts/palm.obj"/></asset></mujoco>'
    )
    model = ARM.replace("<worldbody>", '<include file="parts/old.xml"/><worldbody>')
    robot = write_robot(
        tmp_path, model.replace('name="elbow"', 'name="elbow" actuatorforcerange="-1 1"')
    )
    assert robot.source.model.opt.ccd_iterations == 7
    assert robot.max_torque.tolist() == [10, 1]
    assert told(robot, "retired", "sensornoise", "apirate")


def test_an_inertial_without_a_place_is_at_the_origin(tmp_path):
    inertial = '<joint name="elbow"/><inertial mass="2"/>'
    robot = write_robot(tmp_path, ARM.replace('<joint name="elbow"/>', inertial))
    assert robot.source.model.body("lower").mass == 2
    assert told(robot, "without a pos")


def test_a_model_that_collided_only_in_pairs_still_does(tmp_path):
    model = ARM.replace('contype="0" conaffinity="0"', "")
    robot = write_robot(tmp_path, model.replace("<option ", '<option collision="predefined" '))
    assert not robot.source.model.geom_contype.any()


def test_missing_textures_and_materials_are_left_out(tmp_path):
    assets = '<texture name="wood" type="2d" file="gone.png"/><material name="oak" texture="wood"/>'
    model = ARM.replace("<worldbody>", f"<asset>{assets}</asset><worldbody>")
    robot = write_robot(tmp_path, model.replace('mass="0.3"', 'mass="0.3" material="steel"'))
    assert told(robot, "textures", "wood")
    assert told(robot, "materials", "steel")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("LEG.URDF", leg(limit=LIMIT)),
        ("leg.urdf", "\ufeff" + leg()),
        ("A.XML", ARM),
        ("a.mjcf", ARM),
    ],
    ids=["URDF", "byte-order-mark", "XML", "mjcf"],
)
def test_a_variant_of_a_file_reads_as_the_plain_one(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert Robot.load(tmp_path / name).max_torque[-1] == 5


def test_a_healthy_model_loads_no_mesh_library(tmp_path):
    write_mesh(tmp_path / "base.obj")
    path = load(tmp_path, leg(shape=mesh("base.obj"))).path
    code = f"import sys, simreal_deploy as s; s.Robot.load({str(path)!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"trimesh", "xacro", "scipy"} & set(modules)
