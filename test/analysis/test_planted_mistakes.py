import copy
import dataclasses
import functools

import numpy as np
import pytest
import yaml
from support.cases import Case
from support.mistakes import MISTAKES

from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.export import Overrides
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.policy.contract import Contract
from simreal_deploy.traces.trace import Trace

PLAIN = ["mjlab_anymal_c", "playground_t1", "unitree_rl_mjlab_g1"]
STACKED = ["isaaclab_aliengo_direct", "unitree_rl_lab_g1"]
CLOCKED = ["holosoma_t1", "isaaclab_aliengo_direct", "playground_t1", "unitree_rl_mjlab_g1"]
CASES = {
    name: STACKED if "history" in name else CLOCKED if "clock" in name else PLAIN + STACKED[:1]
    for name in MISTAKES
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    @functools.cache
    def imported(name):
        case = Case(name)
        folder = tmp_path_factory.mktemp(name) / "bundle"
        overrides = Overrides(trace=case.folder / "trace.npz" if case.route == "trace" else None)
        policy, _ = import_policy(case.source, case.robot, folder, overrides)
        content = yaml.safe_load((folder / "policy.yaml").read_text())
        return policy, content, Trace.read(case.folder / "trace.npz", case.robot)

    return imported


def planted(imported, name, *plants):
    policy, content, trace = imported(name)
    content = copy.deepcopy(content)
    words = [plant(content) for plant in plants]
    return diagnose(policy.variant(parse(Contract, content)), trace), words


@pytest.mark.slow
@pytest.mark.parametrize(("mistake", "name"), [(m, name) for m in CASES for name in CASES[m]])
def test_a_planted_mistake_is_named_and_no_other(imported, mistake, name):
    kind, plant = MISTAKES[mistake]
    findings, (words,) = planted(imported, name, plant)
    assert {finding.kind for finding in findings} == {kind}, findings
    assert any(words in finding.text for finding in findings), findings


@pytest.mark.parametrize("name", PLAIN)
def test_a_quaternion_logged_with_w_last_is_named(imported, name):
    policy, _, trace = imported(name)
    signals = trace.signals | {"base_quat": np.roll(trace.signals["base_quat"], -1, axis=1)}
    (finding,) = diagnose(policy, dataclasses.replace(trace, signals=signals))
    assert "the quaternion is x y z w" in finding.text


@pytest.mark.parametrize("name", sorted({*PLAIN, *STACKED, *CLOCKED}))
def test_a_correct_bundle_passes(imported, name):
    policy, _, trace = imported(name)
    assert [finding.level for finding in diagnose(policy, trace)] == ["ok"]


@pytest.mark.slow
@pytest.mark.parametrize("name", STACKED)
def test_three_mistakes_at_once_are_all_named(imported, name):
    kinds, plants = zip(*(MISTAKES[m] for m in ("history_order", "scale", "gains")), strict=True)
    findings, _ = planted(imported, name, *plants)
    assert {finding.kind for finding in findings} == set(kinds)
