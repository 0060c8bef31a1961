import copy

import numpy as np
import pytest

from simreal_deploy import RobotState


def test_a_new_state_is_level_and_at_rest(arm):
    state = RobotState.zeros(arm, batch=(3,))
    assert state.joint_pos.shape == (3, 2)
    assert state.base_quat.tolist() == [[1, 0, 0, 0]] * 3
    assert np.count_nonzero(state.data) == 3


def test_assignment_fills_in_place(arm):
    state = RobotState.zeros(arm)
    state.joint_vel = [3, 4]
    assert state.data[:4].tolist() == [0, 0, 3, 4]


def test_a_misspelt_signal_is_refused(arm):
    with pytest.raises(AttributeError, match="joint_position"):
        RobotState.zeros(arm).joint_position = 1


def test_a_copy_shares_nothing(arm):
    state = RobotState.zeros(arm)
    state.time = 2.0
    state.joint_pos = 1.0
    state.inputs = {"scan": np.ones(1)}
    twin = copy.deepcopy(state)
    state.joint_pos = state.inputs["scan"][0] = 0
    assert (twin.time, twin.joint_pos.tolist(), twin.inputs["scan"][0]) == (2, [1, 1], 1)
