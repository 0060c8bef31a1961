import numpy as np
import pytest
from support.robots import WALKER, write_robot

from simreal_deploy import Robot, RobotState
from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.analysis.twin.twin import READ, Twin
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.rotations import GRAVITY
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

GO2 = Robot.load("go2")


class Pair:
    """A simulated robot that sways on its motors' springs, and its twin."""

    def __init__(self, robot, world=None, *, known=None, kp=60.0, signals=READ):
        self.plant = Plant(robot, world=parse(World, world or {}))
        self.twin = Twin(robot, parse(World, known or {}), signals=signals)
        self.state = RobotState.zeros(robot)
        self.command = MotorCommand.zeros(len(robot.slides))
        self.command.kp = kp
        self.command.kd = kp / 30
        self.pose = robot.resting_pose()
        self.warnings = []
        self.ticks = 0
        self.sway = 0.015

    def run(self, duration, every=5, tell=True):
        gap = None
        for _ in range(round(duration / self.plant.period)):
            self.plant.read(self.state)
            self.state.time = self.ticks * self.plant.period
            self.state.base_pos = np.nan
            self.command.target_pos = self.pose + self.sway * np.sin(6 * self.state.time)
            if tell and self.ticks % every == 0:
                gap = self.twin.update(self.state, self.command)
                self.warnings += [(self.state.time, gap.warning)] if gap.warning else []
            self.plant.tick(self.command)
            self.ticks += 1
        return gap

    @property
    def error(self):
        return np.abs(self.twin.state.joint_pos - self.state.joint_pos).max()


@pytest.mark.slow
@pytest.mark.parametrize("every", [1, 8])
def test_a_payload_is_weighed_and_flagged(every):
    pair = Pair(GO2, {"payload_time": 3.0, "bodies": {"base": {"added_mass": 2.0}}})
    assert np.abs(pair.run(3.0, every).base_force).max() < 1.0
    gap = pair.run(2.0, every)
    assert gap.base_force == pytest.approx([0, 0, -2 * GRAVITY], abs=1.5)
    assert 3.0 < pair.warnings[0][0] < 4.5
    assert "kg heavier than before" in gap.warning
    assert pair.error < 0.02
    assert pair.twin.base_pose[2] == pytest.approx(pair.plant.truth[0, 2], abs=0.01)


@pytest.mark.slow
def test_a_load_on_an_arm_shows_in_its_joints_until_it_is_usual(arm):
    load = {"added_mass": 0.5}
    pair = Pair(arm, {"payload_time": 3.0, "bodies": {"lower": load}}, kp=200.0)
    gap = pair.run(5.5)
    assert gap.joint_torque == pytest.approx(0.5 * GRAVITY * np.array([0.4, 0.1]), rel=0.05)
    assert pair.twin.base_pose is None
    assert not gap.base_force.any()
    assert "N m act on shoulder" in gap.warning
    assert not pair.run(10.0, every=8).warning


def test_what_the_world_knows_is_no_gap(arm):
    world = {"bodies": {"lower": {"added_mass": 1.0}}, "joints": {".*": {"encoder_offset": 0.1}}}
    assert Pair(arm, world).run(2.5).warning.startswith("the gap is large")
    gap = Pair(arm, world, known=world).run(2.5)
    assert not gap.warning
    assert np.abs(gap.joint_torque).max() < 0.02


def test_a_world_is_taken_at_its_centre_without_what_is_left_to_chance():
    late = {"payload_time": 5.0, "bodies": {"base": {"added_mass": 2.0}}, "state_delay": 0.004}
    world, notes = nominal_world(parse(World, World.load("realistic").content() | late))
    values = {entry.label: entry.value for entry in world.entries() if entry.value}
    assert values == {
        "command_delay": pytest.approx(0.007 + 0.004),
        "ground_friction": pytest.approx(0.85),
        "joints[.*].strength": pytest.approx(0.975),
        "joints[.*].kp_scale": 1.0,
        "joints[.*].kd_scale": 1.0,
    }
    assert len(notes) == 2


def test_a_payload_from_the_start_is_known():
    world = parse(World, {"payload_time": 0.0, "bodies": {"base": {"added_mass": 2.0}}})
    assert nominal_world(world)[0].bodies["base"].added_mass == 2.0


def test_a_world_of_another_robot_is_refused_by_its_name(arm, tmp_path):
    (path := tmp_path / "w.yaml").write_text("format: 1\njoints: {knee: {friction: 0.1}}")
    with pytest.raises(InputError, match=r"w\.yaml: joints: .*knee"):
        Twin(arm, World.load(path))


def test_a_turned_imu_is_followed(tmp_path):
    robot = write_robot(tmp_path, WALKER, imu={"site": "imu"})
    pair = Pair(robot, kp=20.0)
    pair.plant.begin(pair.pose, [0], base=np.array([[0, 0, 0.18, 0.8, 0, 0, 0.6, *[0] * 6]]))
    pair.run(1.5)
    assert pair.twin.base_pose[3:] == pytest.approx(pair.plant.truth[0, 3:7], abs=0.005)
    assert not pair.warnings


@pytest.mark.slow
def test_a_lifted_robot_is_said_to_be_and_is_followed_down_again():
    pair = Pair(GO2)
    stood = pair.plant.truth[0, :7].copy()
    pair.plant.hold(stood + np.eye(7)[2], jump=True)
    gap = pair.run(2.0)
    assert "held or lifted" in gap.warning
    assert gap.base_force[2] == pytest.approx(15.2 * GRAVITY, rel=0.1)
    assert pair.error < 0.05
    pair.plant.hold(stood, jump=True)
    pair.plant.release()
    assert not pair.run(3.5).warning
    assert not [text for _, text in pair.warnings if "held" not in text]
    assert pair.twin.base_pose[2] == pytest.approx(pair.plant.truth[0, 2], abs=0.01)


def test_a_robot_on_its_back_is_followed():
    pair = Pair(GO2)
    pair.plant.begin(pair.pose, [0], base=np.array([[0, 0, 0.06, 0, 1, 0, 0, *[0] * 6]]))
    assert "fallen" in pair.run(1.0).warning
    assert pair.twin.base_pose[2] == pytest.approx(pair.plant.truth[0, 2], abs=0.02)
    assert pair.error < 0.02


def test_late_repeated_and_invalid_states_are_skipped(arm):
    pair = Pair(arm)
    gap = pair.run(0.5, every=1)
    twin = pair.twin
    shown = twin.state.data.copy()
    now = pair.state.time
    for time, position in ((now, 1.0), (now - 0.1, 1.0), (np.nan, 1.0), (now + 0.002, np.nan)):
        pair.state.time = time
        pair.state.joint_pos = position
        assert twin.update(pair.state, pair.command) is gap
    assert twin.skipped == 4
    assert (twin.state.data == shown).all()
    pair.state.joint_pos = twin.state.joint_pos
    twin.update(pair.state, MotorCommand(pair.command.data * np.nan))
    pair.run(0.2, every=1)
    assert pair.error < 0.005
    assert not pair.warnings


@pytest.mark.parametrize("clock", [0, -10_000])
def test_it_jumps_after_a_silence_or_a_new_clock(arm, clock):
    pair = Pair(arm)
    pair.run(0.2)
    pair.pose = pair.pose + 1.5
    pair.ticks += clock
    pair.run(1.0, tell=False)
    pair.run(0.002, every=1)
    assert pair.twin.silences == 1
    assert pair.error < 1e-9
    pair.run(0.2)
    assert not pair.warnings


@pytest.mark.parametrize("speed", [np.nan, 1e12, 3e3])
def test_it_recovers_from_a_blow_up(speed):
    pair = Pair(GO2)
    pair.run(0.2)
    pair.twin.tracker.plant.batch.qvel[:] = speed
    for _ in range(5):
        gap = pair.run(0.01)
        assert np.isfinite([*gap.joint_torque, *pair.twin.state.data, *pair.twin.base_pose]).all()
    assert "lost the robot" in gap.warning
    gap = pair.run(1.6)
    assert pair.error < 0.01
    assert np.abs(gap.base_force).max() < 3.0
    assert not gap.warning


def test_joint_positions_are_enough(arm):
    pair = Pair(arm, {"bodies": {"lower": {"added_mass": 0.3}}}, kp=200.0, signals=["joint_pos"])
    assert "joint_vel" in pair.twin.assumptions[-1]
    assert pair.run(2.5).joint_torque[0] == pytest.approx(0.3 * GRAVITY * 0.4, rel=0.05)


def test_each_of_a_batch_has_its_own_gap(arm):
    twin = Twin(arm, count=3)
    state = RobotState.zeros(arm, (3,))
    limp = MotorCommand.zeros(3, 2)
    state.joint_pos = [[0, 0], [np.pi / 2, 0], [np.nan, 0]]
    for tick in range(300):
        state.time = tick / 100
        gap = twin.update(state, limp)
    # Something holds the level arm up: 0.5 kg at 0.15 m, and 0.3 kg at 0.4 m.
    assert gap.joint_torque[:, 0] == pytest.approx([-0.195 * GRAVITY, 0, 0], abs=0.03)


def test_a_pull_on_the_joints_does_not_move_the_centre_of_mass():
    pair = Pair(GO2)
    pair.run(0.01)
    twin = pair.twin
    state = pair.twin.state.copy()
    twin.reset(state)
    twin.tracker.plant.read(state)
    twin.measured.data = state.data
    twin.measured.joint_pos = state.joint_pos + 0.1
    twin.tracker.correct(twin.measured, np.array([True]))
    twin.tracker.advance(pair.command, 1)
    force = twin.tracker.plant.batch.qfrc_applied[0]
    assert np.abs(force[6:]).min() > 0.5
    assert force[:3] == pytest.approx(0.0, abs=1e-9)
