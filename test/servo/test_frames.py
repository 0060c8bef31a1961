import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simreal_deploy import Policy, RobotState
from simreal_deploy.estimation.estimator import ESTIMATED, estimator_for
from simreal_deploy.robot.state import SIGNALS, state_layout
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.servo.frames import (
    CAPACITY,
    Frame,
    FrameLayout,
    FrameReader,
    FrameWriter,
    Mark,
)
from simreal_deploy.servo.late_estimate import LateEstimate

LAYOUT = FrameLayout.of(2)


def write(writer, count):
    for _ in range(count):
        number = writer.count
        state = np.full(LAYOUT.state.stop, number)
        writer.write(number, Mark.FRESH, state, np.full((5, 2), -number), None)


def reader_of(writer, **options):
    return FrameReader(os.dup(writer.descriptor), 2, **options)


def test_a_reader_gets_each_frame_from_its_arrival_on_whole_and_once():
    writer = FrameWriter(2)
    write(writer, CAPACITY - 2)
    reader = reader_of(writer)
    write(writer, 5)
    frames = [*reader.read(writer.count - 1).each(), *reader.read(writer.count).each()]
    write(writer, CAPACITY)
    assert [frame.stamp for frame in frames] == list(range(CAPACITY - 2, CAPACITY + 3))
    for frame in frames:
        assert set(frame.values[LAYOUT.state]) == {frame.stamp}
        assert set(frame.values[LAYOUT.command]) == {-frame.stamp}
    assert reader.lost == 0


@pytest.mark.parametrize(("max_lag", "kept"), [(CAPACITY, CAPACITY - 1), (10, 10)])
def test_one_that_falls_behind_counts_what_it_has_lost(max_lag, kept):
    writer = FrameWriter(2)
    reader = reader_of(writer, max_lag=max_lag)
    write(writer, CAPACITY + 100)
    stamps = reader.read(reader.written).stamps
    assert stamps == list(range(writer.count - kept, writer.count))
    assert reader.lost == writer.count - kept


def test_a_notice_that_is_older_than_the_reader_gives_nothing():
    writer = FrameWriter(2)
    write(writer, 5)
    reader = reader_of(writer)
    assert (reader.read(3).stamps, reader.next, reader.lost) == ([], 5, 0)


def test_a_late_estimate_is_what_the_loop_would_have_made(go2):
    measured = sorted(set(SIGNALS) - ESTIMATED)
    rollout = SingleRollout(Policy.load("go2_walk", go2))
    in_loop = estimator_for(go2, measured, 0.002)
    late = LateEstimate(go2, measured, 0.002)
    state = RobotState.zeros(go2)
    layout = state_layout(12)
    frame = FrameLayout.of(12)
    for tick, _ in zip(range(500), rollout.run(np.array([0.5, 0.0, 0.0])), strict=False):
        fresh = tick % 7 != 3
        if fresh:
            state.data = rollout.state.data
            in_loop.update(state, 0.002 * tick)
        values = np.zeros(frame.truth.stop)
        values[frame.state] = state.data
        values[layout["base_lin_vel"].start : layout["base_pos"].stop] = 0.0
        marks = Mark.UNESTIMATED | Mark.SAMPLED | Mark.FRESH * fresh
        late.complete(Frame(10**18 + 2_000_000 * tick, 0, marks, values))
        assert_allclose(values[frame.state], state.data, atol=1e-9)
        assert_allclose(values[frame.uncertainty], in_loop.uncertainty, atol=1e-9)
    assert state.base_pos[0] > 0.2
    for after, shown in ((1, state.base_pos), (2, [*state.base_pos[:2], 0.3])):
        values[layout["base_pos"]] = [0.1, 0.0, 0.3]  # the loop has begun to estimate
        values[frame.uncertainty] = [0.02, 0.0, 0.0, 0.0]
        late.complete(Frame(10**18 + after * 10**9, 0, Mark.SAMPLED, values))
        assert values[frame.uncertainty][1] >= in_loop.uncertainty.level * 0.999 > 0
        assert_allclose(values[layout["base_pos"]], shown)
