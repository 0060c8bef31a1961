"""A guard over a batch does for each member what a guard does for a robot alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.guards import PERIOD, motor_command, pitched, profile

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Mode, Refusal

COUNT = 3


class SideBySide:
    """One guard over a batch, and a guard for each of its members alone."""

    def __init__(self, robot, first_run=1.0, position_only=False, **policy):
        traits = DriverTraits(PERIOD, position_only)
        self.batch = Guard(robot, traits, first_run=first_run, batch=(COUNT,))
        self.alone = [Guard(robot, traits, first_run=first_run) for _ in range(COUNT)]
        self.state = RobotState.zeros(robot, (COUNT,))
        self.profile = profile(robot, **policy)
        self.answers = MotorCommand(np.stack([motor_command(robot, kp=20, kd=1).data] * COUNT, 1))
        self.now = 0.0
        self.each(lambda guard: guard.adopt(self.profile))

    def each(self, request):
        for guard in (self.batch, *self.alone):
            request(guard)

    def tick(self):
        """What the batch gets, and what each gets alone; both (5, COUNT, joints)."""
        self.now += PERIOD
        self.state.time = self.now
        self.state.joint_torque = self.state.base_lin_acc = np.sin(self.now)
        self.batch.sense(self.now, self.state)
        self.batch.submit(self.answers)
        own = []
        for index, guard in enumerate(self.alone):
            guard.sense(self.now, self.state.member((index,)))
            guard.submit(MotorCommand(self.answers.data[:, index]))
            own.append(guard.step().data)
        return self.batch.step().data, np.stack(own, axis=1)

    def agree_for(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            assert_array_equal(*self.tick())

    def run(self):
        self.each(lambda guard: guard.start_standing(self.profile))
        self.agree_for(0.05)
        return self


@pytest.mark.parametrize("position_only", [False, True])
@pytest.mark.parametrize("first_run", [1.0, 0.5])
def test_each_member_gets_its_own_commands_through_all_modes(arm, first_run, position_only):
    both = SideBySide(arm, first_run, position_only)
    both.state.joint_pos = [[0.0, 0.1], [0.3, -0.2], [-0.3, 0.35]]
    both.answers.target_pos = [[0.1, 0.0], [5.0, 0.0], [0.0, -5.0]]
    both.agree_for(0.05)
    both.each(Guard.stand)
    both.agree_for(2.4)
    both.each(Guard.start)
    both.agree_for(0.5)
    assert both.batch.limits.clamps[:, 1:].any(axis=(0, 2)).all()
    both.each(Guard.stop)
    both.agree_for(1.2)
    assert both.batch.at_rest
    assert not both.batch.dropped


def _tilt(both):
    both.state.base_quat[1] = pitched(1.2)


def _bad_state(both):
    both.state.joint_temperature[1, 2] = np.nan


def _motor_fault(both):
    both.state.joint_fault[1, 1] = 4


def _bad_command(both):
    both.answers.kp[1, 2] = -1.0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (_tilt, Cause.FALL),
        (_bad_state, Cause.BAD_STATE),
        (_motor_fault, Cause.MOTOR_FAULT),
        (_bad_command, Cause.BAD_COMMAND),
    ],
)
def test_a_member_drops_out_with_the_fault_that_it_would_have_alone(walker, spoil, cause):
    both = SideBySide(walker).run()
    spoil(both)
    together, alone = both.tick()
    assert both.batch.dropped == {(1,): both.alone[1].fault}
    assert both.alone[1].fault.cause is cause
    assert both.batch.mode is Mode.RUN
    assert not together[:, 1].any()
    assert_array_equal(together[:, ::2], alone[:, ::2])


@pytest.mark.parametrize(("first", "later"), [(_tilt, _bad_command), (_bad_command, _tilt)])
def test_a_member_keeps_its_first_fault_and_the_others_run_on(walker, first, later):
    both = SideBySide(walker).run()
    first(both)
    both.tick()
    found = dict(both.batch.dropped)
    later(both)
    both.answers.target_pos = 0.05
    together, alone = both.tick()
    assert both.batch.dropped == found
    assert_array_equal(together[:, ::2], alone[:, ::2])


def test_a_member_at_rest_may_lie_on_its_side_but_not_fail(walker):
    both = SideBySide(walker)
    _tilt(both)
    both.tick()
    assert not both.batch.dropped
    _motor_fault(both)
    both.tick()
    assert both.batch.dropped[1,].cause is Cause.MOTOR_FAULT


def test_a_member_that_is_dropped_from_outside_has_no_fault_and_no_torque(walker):
    both = SideBySide(walker).run()
    both.batch.drop((2,))
    assert not both.tick()[0][:, 2].any()
    assert not both.batch.dropped


def test_a_hot_member_drops_out_when_it_would_be_lowered(walker):
    both = SideBySide(walker, twist_range=[(-1, 1)] * 3).run()
    began = both.now
    while not both.alone[1].fault:
        assert not both.batch.dropped
        both.state.joint_temperature = 30.0
        both.state.joint_temperature[1, 0] = min(60 + both.now - began, 79.9)
        both.tick()
    assert both.alone[1].lowering
    assert both.batch.dropped == {(1,): both.alone[1].fault}
    assert both.batch.pace.tolist() == [1, 0, 1]
    fault = both.batch.dropped[1,]
    both.tick()
    assert both.batch.dropped[1,] is fault


def test_one_hot_member_refuses_stand_for_all(arm):
    both = SideBySide(arm)
    both.state.joint_temperature[2, 1] = 200.0
    both.tick()
    with pytest.raises(Refusal, match="elbow is at 200 C"):
        both.batch.stand()


def test_a_robot_that_starts_standing_holds_the_pose_until_the_first_answer(arm):
    guard = Guard(arm, DriverTraits(PERIOD))
    guard.start_standing(profile(arm, pose=0.1))
    guard.sense(0.0, RobotState.zeros(arm))
    assert guard.step().target_pos.tolist() == [0.1, 0.1]
    with pytest.raises(Refusal, match="needs mode passive"):
        guard.start_standing(profile(arm))


def test_without_an_imu_no_fall_is_read_from_its_signals(walker):
    guard = Guard(walker, DriverTraits(PERIOD, signals=frozenset({"joint_pos", "joint_vel"})))
    guard.start_standing(profile(walker))
    state = RobotState.zeros(walker)
    state.base_quat = pitched(1.5)
    guard.sense(0.0, state)
    assert guard.mode is Mode.RUN
