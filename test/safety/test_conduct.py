import numpy as np
import pytest
from support import robots
from support.guards import PERIOD, Bench, motor_command, profile

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Mode


def swing(bench, hertz, amplitude, seconds):
    """The shoulder's limit is 10 N m. The policy answers at every other tick."""
    for tick in range(round(seconds / PERIOD)):
        torque = [amplitude * np.sin(2 * np.pi * hertz * tick * PERIOD), 0]
        bench.answer = None if tick % 2 else motor_command(bench.robot, torque=torque)
        bench.tick()


@pytest.mark.parametrize(
    ("hertz", "amplitude", "thrashes"),
    [(12.5, 100, True), (10, 10, True), (12.5, 2.4, False), (3, 1e300, False)],
)
def test_thrashing_is_fast_and_large(arm, hertz, amplitude, thrashes):
    bench = Bench(arm).enter("run")
    swing(bench, hertz, amplitude, 3)
    assert ("thrashing: the torque asked of shoulder" in str(bench.guard.fault)) == thrashes


def test_a_new_run_begins_with_a_clean_record(arm):
    bench = Bench(arm).enter("run")
    swing(bench, 12.5, 100, 1)
    bench.answer = motor_command(arm, kp=20)
    bench.guard.reset()
    assert bench.enter("run").guard.thrashing.rate.max() < 1


def test_a_thrashing_member_of_a_batch_drops_out_once(arm):
    guard = Guard(arm, DriverTraits(0.02), batch=(2,))
    guard.start_standing(profile(arm))
    state = RobotState.zeros(arm, (2,))
    faults = []
    for tick in range(50):
        state.time = state.joint_torque = tick * 0.02
        guard.sense(state.time, state)
        command = MotorCommand.zeros(2, 2)
        command.torque[1] = 100 * (-1) ** tick
        guard.submit(command)
        faults += guard.dropped.values()
    assert (list(guard.dropped), guard.mode) == ([(1,)], Mode.RUN)
    assert faults[0] is faults[-1]
    assert faults[0].cause is Cause.THRASHING


def test_stand_gives_up_on_a_joint_that_is_blocked_and_holds_where_it_is(arm):
    bench = Bench(arm, pose=[0.0, 1.0])
    bench.guard.stand()
    assert bench.until(lambda guard: guard.fault) == pytest.approx(0.87 + 0.3, abs=0.03)
    assert "blocked: elbow stays 0.6" in str(bench.guard.fault)
    assert bench.tick().target_pos.tolist() == [0, 0]


def test_a_passing_lag_is_no_block(arm):
    bench = Bench(arm).enter("stand")
    for _ in range(3):
        bench.state.joint_pos = 0.5
        bench.wait(0.25)
        bench.state.joint_pos = 0.0
        bench.tick()
    assert bench.guard.mode is Mode.STAND


@pytest.mark.parametrize(
    ("kp", "lag", "blocked"), [(3.2, 0.6, False), (3.2, -0.6, True), (0, 0.6, False)]
)
def test_a_soft_joint_may_sag_under_its_links(tmp_path, kp, lag, blocked):
    """At 0.6 rad they weigh 1.6 N m, which is much beside a limit of 4."""
    bench = Bench(robots.write_robot(tmp_path, robots.ARM, joints={"shoulder": {"max_torque": 4}}))
    stand = {"shoulder": (0, kp, 1), "elbow": (0, 20, 1)}
    bench.guard.adopt(bench.guard.profile.model_copy(update={"stand": stand}))
    bench.enter("stand").state.joint_pos[0] = lag
    bench.wait(0.4)
    assert (bench.guard.mode is Mode.FAULT) == blocked
