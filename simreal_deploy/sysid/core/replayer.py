"""Replays the commands of clips open loop on the plant, for many parameter values at once."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.distribution import span
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, inverse, multiply
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.passive import PASSIVE, PassiveState

MAX_SIMULATIONS = 256  # at once: more fall out of the processor's cache
HANGING_HEIGHT = 10.0  # m: far from any floor
DELAYS = ("command_delay", "state_delay")
_LEFT_OUT = (*DELAYS, "joints.encoder_resolution")  # quantised readings have no gradient


def tick_period(robot: Robot) -> float:
    return Plant.tick_of(robot)[1]


def max_delay(space: Space) -> float:
    """s: the largest total delay that the space allows."""
    spans = (e.value for e in space.widest().entries() if e.key in DELAYS)
    return sum(each if isinstance(each, float) else each.span[1] for each in spans)


def simulation_batches(count: int) -> list[Indices]:
    """The rows that one plant simulates together."""
    return np.array_split(np.arange(count), math.ceil(count / MAX_SIMULATIONS))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence MuJoCo, which would print and log each of the replays that diverge in a search."""
    usual = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(usual)


class Replayer:
    """Open loop, a delayed state and a delayed command look alike, so both delay the command.

    The plant would round a delay to ticks. Here the command is interpolated instead, so that the
    error has a gradient in the delay: for a delay of n + f ticks, tick k gets
    (1 - f) command[k - n] + f command[k - n - 1].
    """

    def __init__(self, robot: Robot, space: Space, threads: int = 1) -> None:
        self.robot = robot
        self.space = space
        self._threads = threads
        entries = list(space.widest().entries())
        # Numbers in place of the ranges, as a new plant would draw from each for nothing.
        kept = (e._replace(value=span(e.value)[1]) for e in entries if e.key not in _LEFT_OUT)
        self._world = space.base.with_entries(kept)
        self._delays = np.array([label in DELAYS for label in space.labels], dtype=bool)
        self._delay = sum(
            e.value for e in entries if e.key in DELAYS and isinstance(e.value, float)
        )
        self._plants: dict[tuple[int, bool], Plant] = {}

    def play(
        self, values: Floats, clips: SegmentBatch, signals: Sequence[str]
    ) -> dict[str, Floats]:
        """Replay every clip with every row of `values`, which is (sets, parameters).

        Each signal is as the robot would have reported it: (sets, clips, samples, size), with NaN
        throughout where the simulation diverged.
        """
        sets, which = np.divmod(np.arange(len(values) * len(clips)), len(clips))
        found = self.play_pairs(values[sets], which, clips, signals)
        return {
            n: rows.reshape(len(values), len(clips), *rows.shape[1:]) for n, rows in found.items()
        }

    def play_pairs(
        self, values: Floats, which: Indices, clips: SegmentBatch, signals: Sequence[str]
    ) -> dict[str, Floats]:
        """Replay clip `which[i]` with `values[i]`. Each signal is (rows, samples, size)."""
        groups = simulation_batches(len(values))
        with _quietly():
            parts = [self._play(values[rows], which[rows], clips, signals) for rows in groups]
        return {name: np.concatenate([fraction[name] for fraction in parts]) for name in signals}

    def _play(
        self, values: Floats, which: Indices, clips: SegmentBatch, signals: Sequence[str]
    ) -> dict[str, Floats]:
        plant = self._begin(values, which, clips)
        state = RobotState.zeros(self.robot, (len(values),))
        count = len(values)
        delay_ticks = (self._delay + values[:, self._delays].sum(axis=1)) / plant.period
        whole_ticks = delay_ticks.astype(np.intp)
        fraction = (delay_ticks - whole_ticks)[:, None, None]
        first = clips.lead - whole_ticks
        samples = clips.ticks // clips.stride + 1
        passive = PassiveState(plant)

        def read(name: str) -> Floats:
            return passive.read(name) if name in PASSIVE else np.asarray(getattr(state, name))

        found = {n: np.empty((count, samples, read(n).shape[1])) for n in signals}
        fractional = bool(fraction.any())
        with np.errstate(all="ignore"):
            for tick in range(clips.ticks + 1):
                if tick % clips.stride == 0:
                    plant.read(state)
                    for name, rows in found.items():
                        rows[:, tick // clips.stride] = read(name)
                if tick == clips.ticks:
                    break
                command = clips.commands[which, first + tick]
                if fractional:
                    command += fraction * (clips.commands[which, first + tick - 1] - command)
                plant.tick(MotorCommand(command.swapaxes(0, 1)))
        for rows in found.values():
            rows[plant.diverged()] = np.nan
        return found

    def _begin(self, values: Floats, which: Indices, clips: SegmentBatch) -> Plant:
        """A plant with one simulation a row, at the initial state of that row's clip."""
        count = len(values)
        robot = self.robot
        if (key := (count, clips.gainless)) not in self._plants:
            if len(self._plants) > 3:
                del self._plants[next(iter(self._plants))]
            self._plants[key] = Plant(robot, count, self._threads, self._world, gainless=key[1])
        plant = self._plants[key]
        start = {n: v[which, 0] for n, v in clips.measured.items()}
        self.space.pin(plant.draw, values)
        plant.draw.redraw(np.arange(count), range(count))
        pose = start["joint_pos"] - plant.draw["joints.encoder_offset"]
        pose = np.where(np.isnan(pose), robot.resting_pose(), pose)
        base = None
        if robot.floating:
            base = self._hanging(start, plant) if clips.base is None else clips.base[which]
        plant.begin(pose, range(count), speeds=np.nan_to_num(start["joint_vel"]), base=base)
        if base is not None and clips.base is None:
            plant.hold(base[:, :7])
        if PASSIVE.keys() <= start.keys():
            PassiveState(plant).write(start)
        if plant.motors.heated and (degrees := start.get("joint_temperature")) is not None:
            np.copyto(plant.exact.joint_temperature, degrees, where=np.isfinite(degrees))
            plant.refresh()
        return plant

    def _hanging(self, start: dict[str, Floats], plant: Plant) -> Floats:
        """(simulations, 13) the state of a base that hangs still, as the IMU was oriented."""
        model = self.robot.source.model
        base = np.zeros((plant.batch.nsim, 13))
        base[:, 2] = HANGING_HEIGHT
        base[:, 3:7] = model.body_quat[self.robot.root_body]
        if "base_quat" in start:
            mount = from_euler(plant.draw["imu.rotation_error"].T)
            imu = multiply(start["base_quat"].T, inverse(mount))
            quat = np.transpose(multiply(imu, self.robot.root_in_imu[:, None]))
            np.copyto(base[:, 3:7], quat, where=np.isfinite(quat))
        return base
