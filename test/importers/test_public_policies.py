import numpy as np
import pytest
import yaml
from support import needs
from support.bundles import write_linear
from support.cases import Case
from support.robots import write_robot

from simreal_deploy import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides


def cases_of_files():
    index = needs.SHARED / "policies/cases.yaml"
    cases = yaml.safe_load(index.read_text()) if index.is_file() else {}
    return [name for name, case in cases.items() if case["route"] == "files"] or ["none"]


@pytest.mark.parametrize("name", cases_of_files())
def test_an_export_reproduces_its_trace(name, tmp_path):
    case = Case(name)
    if any((case.folder / "upstream").rglob("*.pt")):
        needs.module("torch")
    policy, _ = import_policy(case.source, case.robot, tmp_path / "bundle")
    assert policy.bundle.reference.is_file()
    assert case.worst_error(policy) < 1e-3


def test_a_direct_task_is_sent_to_the_trace(tmp_path):
    case = Case("isaaclab_aliengo_direct")
    with pytest.raises(InputError, match=r"env\.yaml: .*direct-workflow.*--trace"):
        import_policy(case.source, case.robot, tmp_path / "bundle")


@pytest.mark.parametrize(
    ("name", "columns", "error"),
    [
        # The anchor's position is left out, since the trace has no world position of the base.
        ("isaaclab_g1_jump", [*range(58), *range(61, 131)], 1e-4),
        # Upstream rounds its frame number where it should floor it, and so extrapolates.
        ("unitree_rl_lab_g1_dance", [*range(29), *range(58, 125)], 0.05),
    ],
)
def test_a_motion_file_is_found_and_played_as_upstream_does(name, columns, error, tmp_path):
    case = Case(name)
    policy, _ = import_policy(case.source, case.robot, tmp_path / "bundle")
    case.worst_error(policy, ticks=50)
    assert np.abs(policy.observation - case.trace["observation"][49])[columns].max() < error


def sample(shared, tmp_path, name, overrides=None):
    """Import one of Isaac Lab's own descriptor files, for a robot and a network made to fit."""
    path = next((shared / "reference/io_descriptors").glob(f"*_{name}_*.yaml"))
    joints = yaml.safe_load(path.read_text())["articulations"]["robot"]["joint_names"]
    links = "".join(f'<body><joint name="{name}"/><geom size="1"/></body>' for name in joints)
    robot = write_robot(
        tmp_path / "robot", f"<mujoco><worldbody><body>{links}</body></worldbody></mujoco>"
    )
    network = write_linear(tmp_path / "a.onnx", np.zeros((12 + 3 * len(joints), len(joints))))
    overrides = Overrides(network=network, **overrides or {})
    return import_policy(path, robot, tmp_path / "bundle", overrides).policy.contract


def test_isaac_labs_sample_of_a_humanoid(shared, tmp_path):
    first = sample(shared, tmp_path, "g1").joints[0]
    assert (first.name, first.default, first.kp, first.kd) == ("left_hip_pitch_joint", -0.2, 200, 5)


def test_isaac_labs_sample_without_gains_needs_them_given(shared, tmp_path):
    with pytest.raises(InputError, match=r"kp 0 and kd 0.*--gains"):
        sample(shared, tmp_path, "anymal_d")
    contract = sample(shared, tmp_path, "anymal_d", {"gains": {".*": (40, 5)}})
    assert {(joint.kp, joint.kd) for joint in contract.joints} == {(40, 5)}
