import numpy as np
import pytest
from support import urdfs
from support.robots import ARM, WALKER, write_robot

from simreal_deploy import InputError, Robot


def test_joints_are_in_the_models_order_and_motors_in_the_actuators(walker):
    assert walker.joint_names == ["left", "right", "tail"]
    assert walker.motor_order == ["right", "tail", "left"]


def test_limits_default_to_the_models(arm):
    assert arm.max_torque.tolist() == [10, 5]
    assert arm.joint_range.tolist() == [[-2, 2], [-2, 2]]
    assert arm.max_speed.tolist() == [np.inf, np.inf]


def test_limits_are_read_only(arm):
    with pytest.raises(ValueError, match="read-only"):
        arm.max_torque[0] = 100


def test_the_safe_state_follows_the_base(arm, walker):
    assert (arm.floating, arm.safe_state) == (False, "hold")
    assert (walker.floating, walker.safe_state) == (True, "damping")


def test_a_model_alone_is_a_robot(arm):
    assert Robot.load(arm.source.path).joint_names == ["shoulder", "elbow"]


def test_a_name_overrides_any_pattern_and_a_later_pattern_an_earlier(tmp_path):
    joints = {
        "left": {"max_torque": 1},
        ".*": {"max_torque": 2, "max_speed": 7},
        "left|right": {"max_torque": 3, "range": [0, 1]},
    }
    robot = write_robot(tmp_path, WALKER, joints=joints)
    assert robot.max_torque.tolist() == [1, 3, 2]
    assert robot.max_speed.tolist() == [7, 7, 7]
    assert robot.joint_range.tolist() == [[0, 1], [0, 1], [-1.5, 1.5]]


def test_a_joint_is_found_by_its_name_or_alias(tmp_path):
    robot = write_robot(tmp_path, ARM, aliases={"second": "elbow"})
    assert (robot.index("second"), robot.index("elbow")) == (1, 1)
    with pytest.raises(InputError, match=r"unknown joint 'third'.*map it under `aliases`"):
        robot.index("third")


def test_the_motor_order_may_have_gaps(tmp_path):
    order = ["elbow", None, None, "shoulder"]
    assert write_robot(tmp_path, ARM, motor_order=order).motor_order == order


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"joints": {"knee": {}}}, "joints: unknown joint 'knee'; use one of: left, right, tail"),
        ({"aliases": {"a": "knee"}}, "aliases: unknown joint 'knee'"),
        ({"motor_order": ["knee"]}, "motor_order: unknown joint 'knee'"),
        ({"motor_order": ["left", "left"]}, "motor_order: lists 'left' twice"),
        ({"imu": {"site": "head"}}, "imu.site: unknown site 'head'; use one of: imu"),
    ],
)
def test_a_wrong_name_is_refused_with_its_place(tmp_path, settings, message):
    with pytest.raises(InputError, match=f"robot.yaml: {message}"):
        write_robot(tmp_path, WALKER, **settings)


def test_a_missing_model_is_refused(tmp_path):
    (tmp_path / "robot.yaml").write_text("format: 1\nmodel: gone.xml")
    with pytest.raises(InputError, match=r"robot.yaml: model: .*gone.xml does not exist"):
        Robot.load(tmp_path)


def test_the_models_path_may_have_backslashes(arm, tmp_path):
    (tmp_path / "robot.yaml").write_text("format: 1\nmodel: arm\\model.xml")
    assert Robot.load(tmp_path).source.path == arm.source.path


def test_the_imu_is_the_root_body_unless_a_site_is_named(tmp_path):
    model = WALKER.replace('euler="0 0 1.5707963267948966"', 'quat="0 1 0 0"')
    plain = write_robot(tmp_path, model)
    assert plain.imu_up == pytest.approx([0, 0, 1])
    assert "root body 'trunk'" in plain.assumptions()[0]
    upside_down = write_robot(tmp_path, model, imu={"site": "imu"})
    assert upside_down.imu_up == pytest.approx([0, 0, -1])
    assert upside_down.assumptions() == []


def test_a_link_of_a_urdf_can_be_the_imu(tmp_path):
    mount = urdfs.joint("mount", "base", "sensor", "fixed", inside="")
    mount = mount.replace("<origin ", f'<origin rpy="{np.pi} 0 0" ')
    (tmp_path / "leg.urdf").write_text(urdfs.leg('<link name="sensor"/>', mount))
    file = tmp_path / "robot.yaml"
    file.write_text("{format: 1, model: leg.urdf, base: floating, imu: {site: sensor}}")
    assert Robot.load(file).imu_up == pytest.approx([0, 0, -1])
