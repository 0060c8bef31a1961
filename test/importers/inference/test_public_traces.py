"""The public policies, from their networks and traces alone."""

import pytest
from support.cases import Case

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides

TERMS = {
    "holosoma_t1": 8,
    "isaaclab_aliengo_direct": 8,
    "isaaclab_h1": 7,
    "mjlab_anymal_c": 7,
    "open_duck_mini_v2": 9,
    "playground_g1": 8,
    "playground_go1": 7,
    "playground_t1": 8,
    "rl_sar_go2_robot_lab": 6,
    "rl_sar_go2w_robot_lab": 6,
    "unitree_rl_gym_g1": 7,
    "unitree_rl_gym_g1_real": 7,
    "unitree_rl_gym_h1_2": 7,
    "unitree_rl_lab_g1": 6,
    "unitree_rl_mjlab_g1": 7,
}


def inferred(case, folder):
    overrides = Overrides(trace=case.folder / "trace.npz")
    return import_policy(case.onnx, case.robot, folder / "bundle", overrides).policy


@pytest.mark.parametrize("name", TERMS)
def test_a_policy_is_recovered_in_as_few_terms_as_its_authors_wrote(name, tmp_path):
    case = Case(name)
    policy = inferred(case, tmp_path)
    assert case.worst_error(policy) < 1e-3
    assert [len(spec.terms) for spec in policy.contract.observations.values()] == [TERMS[name]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("isaaclab_go2_descriptors", "ambiguous: columns 45-231 .*height_scan.*rough ground"),
        ("isaaclab_ur10_reach", r"ambiguous: columns 15, 17 .*command\[qw\], command\[qy\]"),
        ("unitree_rl_lab_g1_dance", "explains columns 0-63"),
    ],
)
def test_what_a_trace_leaves_open_is_named(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        inferred(Case(name), tmp_path)
