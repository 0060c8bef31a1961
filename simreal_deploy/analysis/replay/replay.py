"""Feeds each recorded tick through a policy, and compares what comes out."""

import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from simreal_deploy.analysis.replay import differences
from simreal_deploy.analysis.replay.frames import RecordedFrames
from simreal_deploy.analysis.replay.ticks import Tick, Ticks
from simreal_deploy.analysis.twin.follow import Follower
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import Steering
from simreal_deploy.recording.folder import EPISODE_FOLDER
from simreal_deploy.recording.provenance import (
    BUNDLE_FOLDER,
    ROBOT_FOLDER,
    TWIN_FOLDER,
    WORLD_FILE,
    standby_folder,
)
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS, RobotState
from simreal_deploy.sim.world import World


@dataclass
class _Comparison:
    """One recorded policy, and the one that replays it."""

    name: str
    original: Policy
    policy: Policy
    steering: Steering
    follower: Follower | None
    frames: RecordedFrames
    episode: int = 0
    expected: int = 0
    compared: int = 0
    unequal: int = 0
    unrecorded: int = 0
    skipped: int = 0
    headless: int = 0
    """Ticks of an episode that began before the recording."""
    blind: int = 0
    """Ticks from one that lacks a frame to the end of its episode."""
    lacked: str = ""
    """The first such frame, and its tick."""
    lacking: bool = False
    """In this episode."""
    worst: tuple[float, str] = (0.0, "")
    """The largest difference of a target position, and its joint."""
    firsts: dict[str, list[str]] = field(default_factory=dict)
    """By stage, what differed at the first tick at which it did."""


class Replay:
    """`other` takes the place of the policy called `of` or, without a name, of the run's first."""

    def __init__(
        self,
        bag: Bag,
        other: str = "",
        of: str = "",
        provider: str = "cpu",
        plugins: Sequence[str] = (),
    ) -> None:
        self._bag = bag
        self._ticks = Ticks(bag)
        if not (bag.folder / ROBOT_FOLDER).is_dir():
            problem = f"has no {ROBOT_FOLDER}/; copy the recording's whole folder"
            raise InputError(problem, file=bag.folder)
        self._robot = Robot.load(bag.folder / ROBOT_FOLDER)
        self._load = functools.partial(
            Policy.load, robot=self._robot, provider=provider, plugins=plugins
        )
        self._other = self._load(other) if other else None
        self._with_frames = [bag]
        if self._other and self._other.needs & ESTIMATED:
            self._ticks = Ticks(bag, with_estimate=True)
        elif (bag.folder / EPISODE_FOLDER).is_dir():  # of a fault, whose bag begins in mid-episode
            origin = self._ticks.origin
            self._with_frames.insert(0, Bag.open(bag.folder / EPISODE_FOLDER))
            self._ticks = Ticks(self._with_frames[0])
            self._ticks.origin = origin
        self._of = of
        self._state = RobotState.zeros(self._robot)
        self._runs: dict[int, _Comparison] = {}
        self._names: set[str] = set()

    def run(self, progress: Progress | None = None) -> list[Finding]:
        for tick in self._ticks.stream(progress):
            self._names.add(tick.policy.name)
            chosen = tick.policy.name == self._of if self._of else not tick.policy.standby
            if chosen or not (self._other or self._of):
                self._play(self._runs.get(tick.policy.token) or self._begin(tick), tick)
        if not self._runs:
            ran = f"only {listed(sorted(self._names))} ran" if self._names else "no policy ran"
            raise InputError(f"has nothing to replay, as {ran} in it", file=self._bag.path)
        findings = [Finding("warning", "recording", text) for text in self._bag.damage]
        return findings + [each for run in self._runs.values() for each in _findings(run)]

    def _begin(self, tick: Tick) -> _Comparison:
        profile = tick.policy
        folder = self._bag.folder
        kept = standby_folder(folder, profile) if profile.standby else folder / BUNDLE_FOLDER
        original = self._load(kept)
        policy = self._other or original
        given = {f"input.{name}": values.size for name, values in tick.consumed.inputs.items()}
        given["command"] = tick.consumed.command.size
        wanted = {f"input.{name}": size for name, size in policy.inputs.items()}
        wanted["command"] = len(policy.contract.command.names)
        lacking = [f"{n} ({size} values)" for n, size in wanted.items() if given.get(n) != size]
        lacking += sorted(policy.needs - set(self._ticks.signals or SIGNALS))
        if policy.contract.root != (profile.root or None):
            lacking.append(f"the signals of {policy.contract.root or 'the IMU'} as its base's")
        elif profile.root:  # an estimate that was made later is the IMU's
            lacking += sorted(policy.needs & ESTIMATED - set(profile.needs))
        if lacking:
            problem = f"reads {listed(lacking)}, which the recording lacks; replay another bundle"
            raise InputError(problem, file=policy.bundle.path)
        if tick.consumed.state.size != self._state.data.size:
            raise InputError(
                "is not the robot that was recorded; restore it", file=self._robot.path
            )
        if tick.consumed.frames.keys() != original.images.keys():
            problem = "has other images than the bundle that was recorded; restore that one"
            raise InputError(problem, file=original.bundle.path)
        frames = RecordedFrames(
            self._with_frames, original, policy, profile.name if profile.standby else ""
        )
        steering = Steering(policy, first_run=self._ticks.first_run)
        self._runs[profile.token] = _Comparison(
            profile.name, original, policy, steering, self._follower(policy, tick), frames
        )
        return self._runs[profile.token]

    def _follower(self, policy: Policy, tick: Tick) -> Follower | None:
        """The twin that stood between policy and robot, if one did."""
        if tick.consumed.twin_leash is None:
            return None
        kept = self._bag.folder / TWIN_FOLDER / WORLD_FILE
        world = World.load(kept if kept.exists() else None)
        follower = Follower(policy, world, tick.consumed.twin_leash)
        follower.first_run = self._ticks.first_run
        return follower

    def _play(self, run: _Comparison, tick: Tick) -> None:
        policy = run.policy
        state = self._state
        consumed = tick.consumed
        law = run.follower or policy
        if tick.number == 0:
            law.reset()
            run.episode = tick.episode
            run.expected = 0
            run.lacking = False
            run.frames.reset()
        if not run.episode:
            run.headless += 1
            return
        if (tick.episode, tick.number) != (run.episode, run.expected):
            run.skipped += 1  # a tick is lost, and with it the policy's memory
            return
        run.expected += 1
        if run.lacking:
            run.blind += 1
            return
        state.data = consumed.state
        state.time = tick.stamp / NANOSECONDS
        state.inputs = {name: consumed.inputs[name] for name in policy.inputs}
        run.frames.supply(state, consumed.frames)
        policy.use_simulated_time()
        if policy.chunks and policy.contract.action.chunk == run.original.contract.action.chunk:
            arrived = consumed.chunk is not None and consumed.chunk >= 0
            policy.chunks.delay = 0 if arrived else sys.maxsize  # each arrives at its recorded tick
        command = consumed.command
        if policy is not run.original:  # the node would have kept it within this one's ranges
            command = run.steering.within_ranges(command)
        motors = law.step(state, command)
        if missed := run.frames.missed():
            run.lacking = True
            run.blind += 1
            run.lacked = run.lacked or f"{self._where(tick)} uses {missed}"
        else:
            self._compare(run, tick, motors)

    def _where(self, tick: Tick) -> str:
        seconds = (tick.stamp - self._ticks.origin) / NANOSECONDS
        return f"tick {tick.number} of episode {tick.episode} ({seconds:.2f} s)"

    def _compare(self, run: _Comparison, tick: Tick, motors: MotorCommand) -> None:
        policy = run.policy
        joints = self._robot.joint_names

        def note(stage: str, lines: Iterator[str]) -> None:
            if stage not in run.firsts:
                run.firsts[stage] = [f"first at {self._where(tick)}, {line}" for line in lines]

        if tick.observation is not None and not run.unequal:  # later ones may be mere effects
            if not differences.same(tick.observation, policy.observation.astype(float)):
                note(
                    "observation",
                    differences.in_observation(run.original, policy, tick.observation),
                )
            elif tick.action is not None and not differences.same(
                tick.action, policy.action.astype(float)
            ):
                note("network", differences.in_action(policy, tick.action))
        if tick.command is None:
            run.unrecorded += 1
            return
        run.compared += 1
        if not differences.same(tick.command.data, motors.data):
            run.unequal += 1
            note("command", differences.in_command(joints, tick.command, motors))
            gaps = np.nan_to_num(np.abs(motors.target_pos - tick.command.target_pos), nan=np.inf)
            run.worst = max(run.worst, (float(gaps.max()), joints[int(gaps.argmax())]))


def _findings(run: _Comparison) -> Iterator[Finding]:
    if run.policy.period != run.original.period:
        rates = (f"{1 / each.period:g} Hz" for each in (run.policy, run.original))
        yield failure("rate", "it runs at {}, but was fed the states of {}".format(*rates))
    for stage, lines in run.firsts.items():
        for line in lines:
            yield Finding("failure" if run.unequal else "warning", stage, line)
    if run.follower and run.unequal and run.policy is run.original:
        text = (
            f"the policy drove a twin, which repeats only with the run's {TWIN_FOLDER}/"
            f"{WORLD_FILE} (if it had one), MuJoCo release and kind of processor"
        )
        yield Finding("warning", "twin", text)
    if run.unrecorded:
        text = f"{run.name}: the commands of {run.unrecorded} ticks are not in it"
        yield Finding("warning" if run.compared else "failure", "recording", text)
    if run.headless:
        text = (
            f"{run.name}: {run.headless} ticks are of an episode that began before the recording, "
            "and cannot be replayed without the policy's memory"
        )
        yield failure("recording", text)
    if run.skipped:
        text = f"{run.name}: {run.skipped} ticks follow a lost one, and cannot be replayed"
        yield failure("recording", text)
    if run.blind:
        why = (
            "the recording has lost"
            if run.policy is run.original
            else "the recording lacks, as it holds only the frames that its own policy used"
        )
        text = f"{run.name}: {run.lacked}, which {why}; {run.blind} ticks cannot be replayed"
        yield failure("frames", text)
    if run.unequal:
        text = f"{run.name}: {run.unequal} of {run.compared} commands differ"
        size, joint = run.worst
        yield failure(
            "replay", text + (f"; a target by up to {size:.3g}, at {joint}" if size else "")
        )
    elif run.compared:
        text = f"{run.name}: {run.compared} commands are the same, bit for bit"
        yield Finding(
            "ok", "replay", text + (", through the followed twin" if run.follower else "")
        )
