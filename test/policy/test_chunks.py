import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, RobotState


@pytest.fixture
def load(tmp_path, arm):
    """Row i of a chunk is the joint position that it observed, plus i."""

    def load(length=4, group=None, **chunk):
        action = {"chunk": {"length": length, **chunk}, "groups": [group or {}]}
        weights = np.tile(np.eye(2), length)
        bias = np.repeat(np.arange(length), 2)
        folder = write_bundle(tmp_path / "b", arm, ["joint_pos"], weights, bias, action=action)
        return Policy.load(folder, arm)

    return load


def play(policy, positions):
    state = RobotState.zeros(policy.robot)
    targets = []
    for position in positions:
        state.joint_pos = position
        targets.append(policy.step(state).target_pos[0])
    return targets


@pytest.mark.parametrize(
    ("chunk", "wanted"),
    [
        ({}, [0, 1, 2, 3, 400, 401]),
        ({"every": 2}, [0, 1, 200, 201, 400, 401]),
        ({"every": 2, "ensemble": 0}, [0, 1, 101, 102, 301, 302]),
        ({"every": 3, "blend": 2}, [0, 1, 2, 300 - 297 * 2 / 3, 301 - 297 / 3, 302]),
    ],
)
def test_chunks_in_the_foreground(load, chunk, wanted):
    policy = load(**chunk)
    for _ in range(2):
        assert_allclose(play(policy, range(0, 600, 100)), wanted, rtol=1e-6)
        policy.reset()


def test_ensembling_favours_the_oldest_chunk(load):
    weight = np.exp(-0.1)
    assert_allclose(
        play(load(ensemble=0.1), [0, 10])[1], (1 + 10 * weight) / (1 + weight), rtol=1e-6
    )


def test_a_late_chunk_is_played_from_the_row_that_is_due(load):
    policy = load(8, {"offset": 5}, background=True, delay=2, blend=0)
    policy.use_simulated_time()
    assert_allclose(play(policy, range(0, 600, 100)), [0, 0, 7, 8, 207, 208])


def test_a_whole_first_chunk_skips_no_row(load):
    policy = load(8, {"offset": 5}, background=True, delay=2, blend=0, every=4, first="whole")
    policy.use_simulated_time()
    assert_allclose(play(policy, range(0, 700, 100)), [0, 0, 5, 6, 7, 8, 407])


def test_an_abandoned_inference_is_neither_awaited_nor_played(load, monkeypatch):
    policy = load(8, background=True, blend=0)
    policy.use_simulated_time()
    gate = threading.Event()
    passed = []
    run = policy.network.run
    monkeypatch.setattr(policy.network, "run", lambda: (passed.append(gate.wait(10)), run()))
    play(policy, [100])
    policy.chunks.abandon()
    policy.reset()
    gate.set()
    assert play(policy, [1, 1]) == [0, 2]
    assert all(passed)


def test_background_joins_have_no_jumps(load):
    steps = {}
    for blend in (0, None):
        policy = load(40, {"scale": 0.001}, background=True, delay=10, blend=blend)
        policy.use_simulated_time()
        steps[blend] = np.abs(np.diff(play(policy, [1000] * 15 + [0] * 30))).max()
    assert steps[0] > 1.0
    assert steps[None] < 0.12


def test_a_slow_inference_never_holds_a_tick_up_and_is_reported(load, monkeypatch):
    policy = load(background=True)
    gate = threading.Event()
    run = policy.network.run
    monkeypatch.setattr(policy.network, "run", lambda: gate.wait(60) and run())
    try:
        assert play(policy, [1] * 9) == [0] * 9
        assert not policy.chunks.stalled
        play(policy, [1])
        assert policy.chunks.stalled
    finally:
        gate.set()
    policy.reset()
    assert not policy.chunks.stalled


def test_chunks_that_would_leave_gaps_are_refused(load):
    with pytest.raises(InputError, match=r"action\.chunk: `every`"):
        load(every=5)
