import pytest
from support.cases import Case

from simreal_deploy.importers.importer import import_policy


@pytest.mark.parametrize("name", ["mjlab_anymal_c", "unitree_rl_lab_g1", "unitree_rl_mjlab_g1"])
def test_an_export_reproduces_its_trace(name, tmp_path):
    case = Case(name)
    policy, _ = import_policy(case.source, case.robot, tmp_path / "bundle")
    assert case.worst_error(policy) < 1e-3
