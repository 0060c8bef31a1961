import pytest
from support.robots import told, write_robot
from support.urdfs import joint, leg, link, mesh, write_mesh

from simreal_deploy import InputError


def xacro(*parts):
    return f'<robot name="$(arg name)" xmlns:xacro="http://ros.org/wiki/xacro">{"".join(parts)}</robot>'


def load(folder, *parts, **settings):
    return write_robot(folder, xacro(*parts), "leg.urdf.xacro", **settings)


def test_macros_packages_arguments_and_yaml_are_expanded(tmp_path):
    package = tmp_path / "parts"
    write_mesh(package / "base.obj")
    (package / "limits.yaml").write_text("hip: {range: !degrees 90, efforts: [3, 4]}\n")
    limit = (
        '<limit lower="${-limits.hip.range}" upper="${radians(45)}" velocity="$(arg speed)" '
        "effort=\"${python.sum([2 * each for each in limits['hip'].efforts])}\"/>"
    )
    hip = joint("${'%s_hip' % side.lower()}", "base", "thigh", inside=limit)
    macro = f'<xacro:macro name="leg" params="side">{link("thigh")}{hip}</xacro:macro>'
    (package / "leg.xacro").write_text(xacro(macro))
    robot = load(
        tmp_path / "robot/urdf",
        '<xacro:arg name="side" default="LEFT"/><xacro:arg name="speed" default="1"/>',
        '<xacro:include filename="$(find parts)/leg.xacro"/>',
        '<xacro:property name="file" value="$(find parts)/limits.yaml"/>',
        '<xacro:property name="limits" value="${xacro.load_yaml(file)}"/>',
        link("base", mesh("file://$(find parts)/base.obj")),
        '<xacro:leg side="$(arg side)"/>',
        '<xacro:if value="$(arg DEBUG)"><link name="world"/></xacro:if>',
        "<gazebo>$(find not_installed)/controllers.yaml</gazebo>",
        xacro_args={"speed": 9},
    )
    assert robot.joint_names == ["left_hip"]
    assert robot.joint_range[0] == pytest.approx([-1.5708, 0.7854], abs=1e-4)
    assert (robot.max_torque[0], robot.max_speed[0]) == (14, 9)
    assert told(robot, "defaults: side=LEFT")
    assert told(robot, "are off: DEBUG")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("${(lambda: ().__class__)()}", "Lambda"),
        ("${[each.__class__ for each in [1]]}", "runs no code"),
        ("${('%c0.real%c' % (123, 125)).format(1)}", "runs no code"),
        ("${python.vars(xacro.load_yaml)}", "vars"),
        ("$(eval [1].sort)", "runs no code"),
    ],
    ids=["lambda", "comprehension", "format", "vars", "eval"],
)
def test_an_expression_reaches_nothing_of_python_itself(tmp_path, expression, message):
    with pytest.raises(InputError, match=f"leg.urdf.xacro: cannot be expanded .*{message}"):
        load(tmp_path, f'<link name="{expression}"/>')


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ('<xacro:include filename="$(find gone)/a.xacro"/>', {}, "needs the package gone; source"),
        ('<link name="$(arg kind)"/>', {}, r"cannot be expanded .*kind\) has no value.*xacro_args"),
        ('<xacro:arg name="kind" default="a"/>', {"knid": "b"}, "has no argument 'knid'.*kind"),
        (
            '<xacro:arg name="tool" default="false"/><link name="a"/><joint name="tip">'
            '<xacro:if value="$(arg tool)"><parent link="a"/></xacro:if></joint>',
            {},
            "gives the joint tip no parent.*xacro_args.*tool=false",
        ),
        ('<xacro:macro name="a"/>', {}, "only defines macros"),
        ('<xacro:macro name="a"><xacro:a/></xacro:macro><xacro:a/>', {}, "cannot be .*recursion"),
        ('<link name="${list(python.range(10**10))}"/>', {}, "cannot be expanded"),
    ],
    ids=["package", "argument", "misspelt", "variant", "macros", "endless", "huge"],
)
def test_a_file_that_cannot_be_expanded_is_refused(tmp_path, text, arguments, message):
    with pytest.raises(InputError, match=f"leg.urdf.xacro: {message}"):
        load(tmp_path, text, xacro_args=arguments)


def test_a_substitution_that_was_left_in_a_urdf_is_made(tmp_path):
    text = leg().replace("0 0 -0.2", "$(optenv SIMREAL_UNSET 0 0 -0.3)")
    assert write_robot(tmp_path, text, "leg.urdf").source.model.body("thigh").pos[2] == -0.3


def test_a_tag_that_was_left_in_a_urdf_is_ignored(tmp_path):
    robot = write_robot(tmp_path, leg('<xacro:include filename="gone.xacro"/>'), "leg.urdf")
    assert robot.joint_names == ["hip"]
    assert told(robot, "xacro tags", "ignored")
