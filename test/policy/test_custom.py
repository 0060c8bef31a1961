import sys

import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, RobotState, SimrealError

PLUGIN = """
from simreal_deploy import CustomTerm

class Travel(CustomTerm):
    name, needs = "travel", ["joint_vel"]

    def __init__(self, gain):
        self.gain, self.size = gain, len(self.robot.joint_names)

    def reset(self):
        self.sum = 0.0

    def __call__(self, state, command, last_action):
        self.sum = self.sum + self.period / self.gain * state.joint_vel
        return self.sum
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "my_terms.py").write_text(PLUGIN)
    return tmp_path / "my_terms.py"


def bundle(folder, robot, **params):
    return write_bundle(
        folder, robot, [{"term": "custom", "name": "travel", "params": params, "scale": 10}]
    )


def test_a_term_from_a_file(tmp_path, arm, plugin):
    policy = Policy.load(bundle(tmp_path / "b", arm, gain=2), arm, plugins=[plugin])
    state = RobotState.zeros(arm)
    state.joint_vel = [1, 2]
    for _ in range(2):
        policy.reset()
        policy.step(state)
        policy.step(state)
        assert_allclose(policy.observation, [0.2, 0.4])
    assert policy.needs == {"joint_vel"}


def test_a_term_from_an_entry_point(tmp_path, arm, plugin, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[simreal_deploy.terms]\ntravel = my_terms:Travel\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Policy.load(bundle(tmp_path / "b", arm, gain=1), arm).needs == {"joint_vel"}
    del sys.modules["my_terms"]


def test_a_bundle_alone_runs_no_code(tmp_path, arm):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/travel.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{PLUGIN}")
    with pytest.raises(InputError, match=r"unknown custom term 'travel'.*--plugin"):
        Policy.load(bundle(tmp_path / "b", arm, gain=1), arm)
    assert not (tmp_path / "ran").exists()


def test_wrong_params_are_refused(tmp_path, arm, plugin):
    with pytest.raises(InputError, match=r"terms\[0\]: travel cannot be made.*gian"):
        Policy.load(bundle(tmp_path / "b", arm, gian=1), arm, plugins=[plugin])


def test_a_failing_term_is_named_with_its_line(tmp_path, arm, plugin):
    policy = Policy.load(bundle(tmp_path / "b", arm, gain=0), arm, plugins=[plugin])
    with pytest.raises(SimrealError, match=r"travel failed: ZeroDivisionError at .*my_terms.py:14"):
        policy.step(RobotState.zeros(arm))


def test_a_term_cannot_spoil_the_callers_state(tmp_path, arm, plugin):
    plugin.write_text(PLUGIN.replace("return self.sum", "state.joint_vel *= 0; return self.sum"))
    policy = Policy.load(bundle(tmp_path / "b", arm, gain=1), arm, plugins=[plugin])
    state = RobotState.zeros(arm)
    state.joint_vel = 1
    policy.step(state)
    assert_allclose(state.joint_vel, 1)
