from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.swings import save, swing
from typer.testing import CliRunner

from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log, read_log
from simreal_deploy.sim.net_file import ActuatorNet
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.methods.actuator.features import (
    history,
    joint_dataset,
    joint_segments,
    pd_terms,
    with_gains,
)
from simreal_deploy.sysid.methods.actuator.learn import LINEAR, learn, net_errors, rmse
from simreal_deploy.sysid.methods.actuator.perceptron import gradient
from simreal_deploy.sysid.predict import predict_log


def made_up(law=lambda torque: torque, count=1000, **columns):
    """One joint, whose torque is a function of that of kp 30 and kd 2."""
    pos, vel, target = np.random.default_rng(0).normal(0, [[[0.1]], [[1]], [[0.1]]], (3, count, 1))
    torque = law(30 * (np.r_[target[:1], target[:-1]] - pos) - 2 * vel)
    own = {"joint_pos": pos, "joint_vel": vel, "target_pos": target, "joint_torque": torque}
    columns = {name: values for name, values in (own | columns).items() if values is not None}
    return Log(path=Path("a.npz"), time=0.01 * np.arange(count), joint_names=["a"], columns=columns)


def segments_of(*logs):
    return joint_segments(logs, None)[0]


def learnt_from(*logs, effort=1.0):
    return learn(segments_of(*logs), FitContext(None), effort=effort)


def test_a_torque_goes_with_the_command_that_came_before_it():
    (segment,) = segments_of(made_up())["a"]
    law = pd_terms(with_gains(segment, 30, 2)).sum(axis=0)
    np.testing.assert_allclose(law, segment.measured["joint_torque"][:, 0], atol=1e-12)


def test_no_history_reaches_across_a_jump_or_a_sample_without_torque():
    segment = np.arange(60) // 20
    on = (np.arange(60) != 50)[:, None]
    vel = 1.0 * (segment + (np.arange(60) > 50))[:, None]
    parts = segments_of(made_up(count=60, segment=segment, joint_vel=vel, torque_enable=on))["a"]
    assert [len(part) for part in parts] == [20, 20, 10, 9]
    for number, part in enumerate(parts):
        assert (history(part, np.array([0.0, 0.05]))[:, -2:] == number).all()


def test_long_spans_are_held_back_and_never_single_samples():
    dataset = joint_dataset(segments_of(made_up()))
    kept = dataset.training["a"]
    held = dataset.validation["a"]
    assert [len(piece) for piece in held] == [125, 125]
    times = np.concatenate([piece.time for piece in (*kept, *held)])
    assert len(times) == len(set(times)) == 1000


def test_the_gradient_is_that_of_the_squared_error():
    random = np.random.default_rng(0)
    layers = [
        (random.normal(size=(1, a, b)), random.normal(size=(1, 1, b))) for a, b in ((2, 3), (3, 1))
    ]
    samples = random.normal(size=(1, 5, 3))

    def cost():
        inner = samples[..., :2] @ layers[0][0] + layers[0][1]
        found = inner / (1 + abs(inner)) @ layers[1][0] + layers[1][1]
        return np.mean((found - samples[..., 2:]) ** 2) / 2

    for part, slope in zip((*layers[0], *layers[1]), gradient(layers, samples), strict=True):
        before = cost()
        part[0, 0, 0] += 1e-7
        assert (cost() - before) / 1e-7 == pytest.approx(slope[0, 0, 0], abs=1e-4)


def test_it_learns_a_saturation_that_no_linear_law_can():
    learnt = learnt_from(made_up(lambda torque: 4 * np.tanh(torque / 4)))
    assert rmse(learnt.errors[learnt.chosen]) < 0.3 * rmse(learnt.errors[LINEAR])


def test_gains_that_a_log_lacks_are_found_and_told_of():
    learnt = learnt_from(made_up(), effort=0.01)
    assert learnt.layout.kp + learnt.layout.kd == pytest.approx([30, 2], rel=1e-3)
    assert "a 30 and 2" in learnt.notes[0]


def test_one_network_serves_gains_that_vary():
    log = made_up()
    random = np.random.default_rng(1)
    kp, kd = random.uniform(0.2, 2.0, (2, 1000, 1)) * [[[30]], [[2]]]
    log = replace(log, columns=log.columns | {"kp": kp, "kd": kd})
    (segment,) = segments_of(log)["a"]
    log.columns["joint_torque"] = ([0.8, 1.3, 0] @ pd_terms(segment))[:, None]
    learnt = learnt_from(log, effort=0.05)
    assert rmse(learnt.errors[learnt.chosen]) < 0.01


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (made_up(joint_torque=None), "a.npz: joint_torque: is missing"),
        (made_up(target_pos=None), "a.npz: target_pos: is missing"),
        (made_up(count=50), "give longer logs"),
        (made_up(lambda torque: 0 * torque), "never changes for a"),
        (made_up(lambda torque: -torque), "check the torque's sign"),
    ],
)
def test_a_log_that_cannot_teach_is_refused(log, message):
    with pytest.raises(InputError, match=message):
        learnt_from(log)


@pytest.mark.slow
def test_a_world_from_the_command_predicts_a_new_run_better_than_the_model(arm, tmp_path):
    hidden = {"command_delay": 0.012, "joints": {".*": {"kp_scale": 0.8, "torque_noise": 0.05}}}
    (unseen, *logs), _ = swing(arm, parse(World, hidden), 4, 2.0, reach=0.15)
    words = ["identify", *(str(save(log, tmp_path)) for log in logs), "--method", "actuator_net"]
    words += ["-o", str(tmp_path / "w.yaml"), "--report", str(tmp_path / "w.html"), "--effort=0.1"]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).output
    assert "w.actuator.onnx" in printed
    assert "linear history" in (tmp_path / "w.html").read_text()
    nominal, learnt = (
        np.std(predict_log(arm, world, unseen)["joint_pos"] - unseen.columns["joint_pos"])
        for world in (World(), World.load(tmp_path / "w.yaml"))
    )
    assert learnt < 0.25 * nominal


@pytest.mark.slow
def test_a_real_arms_held_out_torques_are_within_a_third_of_a_newton_metre(shared):
    seen, unseen = (
        [read_log(path) for path in sorted(folder.glob("*.npz"))]
        for folder in (shared / "logs/h1_2_arm_torque" / part for part in ("train", "heldout"))
    )
    learnt = learnt_from(*seen, effort=0.1)
    errors = net_errors(ActuatorNet(learnt.data, Path()), segments_of(*unseen))
    assert sum(map(len, errors.values())) == 242 * 48
    assert rmse(errors) <= 0.32
