"""What one process encodes, the other decodes, in the documented layout."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simreal_deploy import InputError, RobotState
from simreal_deploy.servo.messages import PolicyRequest
from simreal_deploy.servo.payloads import RobotFrame, RobotInfo

STAMP = 1_700_000_000_123_456_789  # ns; more digits than a double has


def test_a_request_reaches_only_its_own_policy(arm):
    state = RobotState.zeros(arm)
    state.joint_pos = [0.1, 0.2]
    inputs = {"scan": 3}
    request = PolicyRequest(STAMP, 7, 2, np.append(state.data, [4, 5, 6]).tobytes(), inputs, 0.5)
    values = request.encode()
    assert values[:6].tolist() == [1_700_000_000, 123_456_789, 7, 2, 0.1, 0.2]
    assert values.size == sum(request.parts(2).values()) == request.size(state.data.size, inputs)
    assert PolicyRequest.decode(values, 8, inputs) is None
    assert PolicyRequest.decode(values, 7, inputs) == request
    read = RobotState.zeros(arm)
    request.read_into(read)
    assert_array_equal(read.data, state.data)
    assert_array_equal(read.inputs["scan"], [4, 5, 6])


def test_a_frame_keeps_its_stamp_and_its_command(arm):
    frame = RobotFrame(STAMP, True, RobotState.zeros(arm).data, np.arange(10.0).reshape(5, 2))
    assert frame.encode().size == sum(RobotFrame.parts(2).values())
    np.testing.assert_equal(RobotFrame.decode(frame.encode(), 2), frame)


def test_robot_info_keeps_its_documented_key_and_is_hardware_unless_it_says_otherwise():
    assert json.loads(RobotInfo(first_run=0.5).encode())["torque_share"] == 0.5
    assert not RobotInfo.decode("{}").simulated
    with pytest.raises(InputError, match=r"robot/info\.simulated"):
        RobotInfo.decode('{"simulated": "yes"}')
