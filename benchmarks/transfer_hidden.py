"""The hidden Go2s of the transfer benchmark. Only recording and scoring are given one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from hidden_worlds import PIECE, subject

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.evaluation.job import Job, roll_out
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.schedule import Schedule
from simreal_deploy.sim.draw import generator
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer, max_delay
from simreal_deploy.sysid.methods.spi.walks import record_walks

WALKS, WALK = 4, 20.0  # to learn from, and s of each
TEST_WALKS = 8
TEST_WALK = 9.0
HORIZON = 0.5  # s of a prediction: about one stride
EPISODE = 6.0  # s
PUSH = 0.5  # m/s, in the scored episodes alone
NOISE = {"position_noise": 0.001, "velocity_noise": 0.1, "torque_noise": 0.2}
IMU = {"orientation_noise": 0.002, "gyro_noise": 0.02, "accel_noise": 0.2}
CABLES = {"hip": (0.0, 3.0), "thigh": (0.3, 3.0), "calf": (-1.9, 3.0)}
"""For each kind of joint, the rad at which its cable is slack, and about its N m/rad."""


class Truth(NamedTuple):
    """Walks as they really went, which no robot could log."""

    runs: list[Segment]
    bases: Floats
    """(walks, ticks, 13) qpos and qvel."""


class Hidden:
    """World `number`. Those from 1000 up served in development."""

    def __init__(self, number: int, folder: Path) -> None:
        self.number = number
        random = generator(number, "hidden Go2")
        self._robot = _write_robot(folder, random)
        draw = random.uniform
        gears = {"strength": draw(0.8, 0.9), "load_friction": draw(0.1, 0.2)}
        gears |= {"no_load_speed": draw(14.0, 18.0), "kd_scale": draw(1.2, 1.6)}
        self._content = {
            "command_delay": 0.002 * int(random.integers(4, 9)),
            "bodies": {"base": {"added_mass": draw(2.0, 4.0), "payload_offset": [0.0, 0.0, 0.08]}},
            "joints": {".*": gears | NOISE},
            "imu": IMU,
        }

    def _walkers(self, purpose: str, count: int, duration: float) -> tuple[BatchRollout, Floats]:
        random = generator(self.number, purpose)
        walker = PolicyUnderTest(Sources("go2_walk", self._robot))
        commands = random.uniform(*walker.policy.command_range, (count, round(duration / PIECE), 3))
        seeds = random.integers(2**62, size=count).tolist()
        return BatchRollout(walker, parse(World, self._content), seeds), commands

    def record(self) -> list[Log]:
        """What the robot's own sensors give while `go2_walk` follows random commands."""
        return record_walks(*self._walkers("recording", WALKS, WALK), WALK)

    def truth(self) -> Truth:
        """Other walks, to score predictions on. One that falls ends there."""
        rollout, commands = self._walkers("test", TEST_WALKS, TEST_WALK)
        plant = rollout.plant
        rows = []
        ticks = round(TEST_WALK / plant.period)
        ends = np.full(TEST_WALKS, ticks)
        for tick in range(ticks):
            base = np.hstack([plant.batch.qpos[:, :7], plant.batch.qvel[:, :6]])
            now = plant.exact.copy()
            ends[rollout.tick(commands[:, tick * commands.shape[1] // ticks], ramped=False)] = tick
            sent = rollout.applied.data.swapaxes(0, 1).copy()
            rows.append((base, sent, now.joint_pos, now.joint_vel, now.base_pos))
        bases, sent, *signals = (np.stack(each, axis=1) for each in zip(*rows, strict=True))
        measured = dict(zip(("joint_pos", "joint_vel", "base_pos"), signals, strict=True))
        time = plant.period * np.arange(ticks)
        runs = [
            Segment(Path(), slice(ticks), time, sent[at], {n: v[at] for n, v in measured.items()})
            for at in range(TEST_WALKS)
        ]
        return Truth([run.part(0, end) for run, end in zip(runs, ends, strict=True)], bases)

    def score(self, bundle: str | Path, count: int) -> dict[str, Floats]:
        """Errors as in `simreal evaluate`; NaN for a fall. All bundles get the same episodes."""
        walker = PolicyUnderTest(Sources(bundle, self._robot))
        numbers = range(count)
        job = Job(
            world=parse(World, self._content | {"push_speed": PUSH}),
            seed=self.number,
            episodes=numbers,
            schedules=list(map(Schedule.held, Commands(walker.policy).of(self.number, numbers))),
            duration=EPISODE,
        )
        episodes = roll_out(walker, job)
        errors = np.array([(each.velocity_error, each.turn_error) for each in episodes], float)
        errors[[each.fell for each in episodes]] = np.nan
        return {"velocity": errors[:, 0], "turn": errors[:, 1]}


def _write_robot(folder: Path, random: np.random.Generator) -> Path:
    """The Go2 with what no world has a key for: cables that pull, and drag in its gears."""
    usual = subject().robot
    spec = usual.source.spec.copy()
    drag = random.uniform(0.02, 0.04)
    across = random.uniform(1.0, 2.0)
    for kind, (slack, stiffness) in CABLES.items():
        shared = stiffness * random.uniform(0.7, 1.3)
        for joint in (spec.joint(name) for name in usual.joint_names if kind in name):
            own = shared * random.uniform(0.9, 1.1)
            # linear and cubic
            joint.springref = slack
            joint.stiffness = [own, 0.0, own]
            joint.damping[1] = drag  # quadratic
    for leg in ("FL", "FR", "RL", "RR"):
        cable = spec.add_tendon(stiffness=[across, 0.0, 0.0], springlength=[-1.2, -1.2])
        for part in ("thigh", "calf"):
            cable.wrap_joint(f"{leg}_{part}_joint", 1.0)
    (folder / "go2.xml").write_text(spec.to_xml())
    content = yaml.safe_load(usual.path.read_text()) | {"model": "go2.xml"}
    (folder / "robot.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder / "robot.yaml"


def prediction_errors(truth: Truth, world: World) -> dict[str, Floats]:
    """Each walk's mean squares, over predictions of `HORIZON` end to end, from its true states.

    Of the joints' positions throughout, and of the distance to the base's at each one's end.
    """
    robot = subject().robot
    space = Space([], world)
    period = truth.runs[0].period
    ticks = round(HORIZON / period)
    places = [
        (walk, tick)
        for walk, run in enumerate(truth.runs)
        for tick in range(ticks, len(run.time) - ticks, ticks)
    ]
    starts = [(w, float(period * t)) for w, t in places]
    walks, rows = np.transpose(places)
    clips = SegmentBatch.cut(truth.runs, starts, HORIZON, period, max_delay(space))
    clips = replace(clips, base=truth.bases[walks, rows])
    found = Replayer(robot, space).play(np.zeros((1, 0)), clips, ["joint_pos", "base_pos"])
    joints, base = (np.square(found[name][0] - clips.measured[name]) for name in found)
    squares = {"joints": joints[:, 1:].mean(axis=(1, 2)), "base": base[:, -1].sum(axis=1)}
    return {
        name: np.array([each[walks == walk].mean() for walk in np.unique(walks)])
        for name, each in squares.items()
    }
