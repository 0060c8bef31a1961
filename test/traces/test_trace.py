import numpy as np
import pytest

from simreal_deploy import RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.traces.trace import Trace

TICKS = 12


def read(folder, robot, **changes):
    """A trace of the joints tail and left. A change to None leaves an array out."""
    pair = np.tile([1.0, 2.0], (TICKS, 1))
    arrays = dict.fromkeys(["joint_pos", "joint_vel", "target_pos", "observation", "action"], pair)
    arrays |= {"time": 5 + 0.02 * np.arange(TICKS), "joint_names": ["tail", "left"], **changes}
    np.savez(folder / "trace.npz", **{k: v for k, v in arrays.items() if v is not None})
    return Trace.read(folder / "trace.npz", robot)


def test_joints_come_in_the_robots_order(tmp_path, walker):
    trace = read(tmp_path, walker, kp=[10, 20])
    assert trace.logged == [2, 0]
    assert trace.signals["joint_pos"][0].tolist() == [2, 0, 1]
    np.testing.assert_equal(trace.target_pos[0], [2, np.nan, 1])
    np.testing.assert_equal(trace.kp, [20, np.nan, 10])
    assert (trace.ticks, trace.period) == (TICKS, pytest.approx(0.02))


def test_what_is_optional_may_be_missing(tmp_path, walker):
    trace = read(tmp_path, walker)
    assert set(trace.signals) == {"joint_pos", "joint_vel"}
    assert trace.command.shape == (TICKS, 0)
    assert (trace.kp, trace.kd, trace.target_vel, trace.inputs) == (None, None, None, {})


def test_a_tick_fills_a_state(tmp_path, walker):
    more = {"base_ang_vel": np.arange(36).reshape(TICKS, 3), "input.load": np.arange(TICKS)}
    state = RobotState.zeros(walker)
    read(tmp_path, walker, **more).fill(state, 2)
    assert state.time == pytest.approx(5.04)
    assert state.base_ang_vel.tolist() == [6, 7, 8]
    assert state.base_quat.tolist() == [1, 0, 0, 0]
    assert state.inputs["load"].tolist() == [2]


def test_stacked_frames_are_flattened(tmp_path, walker):
    trace = read(tmp_path, walker, observation=np.zeros((TICKS, 1, 5, 3)))
    assert trace.observation.shape == (TICKS, 15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": [0, 1]}, "time: has 2 ticks"),
        ({"time": np.zeros(TICKS)}, "time: is uneven at row 1"),
        ({"time": np.arange(TICKS) % 8}, "time: is uneven at row 8"),
        ({"joint_names": ["tail", "lfet"]}, "joint_names: unknown joint 'lfet'"),
        ({"joint_names": ["tail", "tail"]}, "joint_names: lists 'tail' twice"),
        ({"joint_names": np.array(["tail", None])}, "joint_names: .* Python objects"),
        ({"joint_vel": None}, "joint_vel: is missing"),
        ({"joint_pos": np.zeros((TICKS, 3))}, r"joint_pos: has shape \(12, 3\)"),
        ({"action": np.zeros((TICKS - 1, 2))}, "action: has 11 rows"),
        ({"observation": np.full((TICKS, 2), np.nan)}, "observation: is not finite"),
    ],
)
def test_a_bad_trace_is_refused_by_field(tmp_path, walker, changes, message):
    with pytest.raises(InputError, match=f"trace.npz: {message}"):
        read(tmp_path, walker, **changes)
