from dataclasses import replace

import numpy as np
import pytest
from support import hidden_logs, robots

from simreal_deploy.common.schema import parse
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.predict import predict_log

HIDDEN = {"command_delay": 0.02, "joints": {".*": {"friction": 0.2, "encoder_offset": 0.05}}}


def test_the_true_world_gives_the_log_again_and_the_nominal_one_does_not(tmp_path):
    arm = hidden_logs.coarse(tmp_path)
    log = hidden_logs.record(arm, HIDDEN, 2.0)
    true, nominal = (predict_log(arm, w, log)["joint_pos"] for w in (parse(World, HIDDEN), World()))
    assert np.abs(true - log.columns["joint_pos"])[100:].max() < 2e-3
    assert np.abs(nominal - log.columns["joint_pos"])[100:].max() > 0.05


def test_it_has_the_log_s_own_rows_and_joints(tmp_path):
    arm = hidden_logs.coarse(tmp_path)
    log = hidden_logs.record(arm, seconds=1.0).rows(np.r_[0:30, 60:80, 99])
    columns = {name: values[:, [1, 1, 0]] for name, values in log.columns.items()}
    log = replace(log, joint_names=["elbow", "jaw", "shoulder"], columns=columns)
    said = []
    found = predict_log(arm, World(), log, said.append)["joint_pos"]
    assert found[:, ::2] == pytest.approx(columns["joint_pos"][:, ::2], abs=1e-6)
    assert np.isnan(found[:, 1]).all()
    assert "3 segments" in said[-1]


@pytest.mark.parametrize("hung", [True, False])
def test_joints_alone_tell_hanging_from_standing(tmp_path, hung):
    walker = hidden_logs.coarse(tmp_path, robots.WALKER)
    world = {"joints": {".*": {"friction": 0.01}}}
    log = hidden_logs.record(walker, world, 2.0, size=0.1, hung=hung)
    assert hangs(walker, replayable_segments(log, walker)[0], World())[0] == hung
