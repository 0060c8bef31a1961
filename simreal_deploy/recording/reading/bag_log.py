"""Resamples a bag's topics at the times of its joint states, with a zero-order hold."""

import contextlib
import json
from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.recording.reading import roles
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.base_odometry import OdometryFrame
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.column_map import ColumnMap
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.publishers import MIN_TURNS, Publishers
from simreal_deploy.recording.reading.source import TopicSource
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.recording.reading.table import COLUMNS, Columns, Log
from simreal_deploy.recording.reading.track import Track
from simreal_deploy.recording.reading.trajectory import TrajectoryPlayer

LATENESS = 3 * NANOSECONDS  # by which a topic may trail the joint states in the file
BACKLOG = 12 * NANOSECONDS  # and after a stall, when the recorder empties one queue at a time
SAME_CLOCK = NANOSECONDS // 2  # stamps that differ by more at one moment are of two clocks
START_UP = NANOSECONDS // 2  # a recorder finds its topics one by one, within about this
GAP_PERIODS = 10  # a silence that is longer than both this and MIN_GAP starts a segment
MIN_GAP = NANOSECONDS // 20
_EVERY_TICK = (roles.IMU, roles.STATES, roles.COMMANDS, roles.GAINS, roles.ODOM)
_ORDER = (*_EVERY_TICK, roles.POLICY, roles.CMD_VEL, roles.MODE)  # the first with a column gives it


class NoStatesError(InputError):
    """A bag holds no joint positions."""


def stream_bag(bag: TopicSource, options: LogOptions, progress: Progress | None) -> Iterator[Log]:
    notes: list[str] = []
    topics = roles.choose_topics(bag, options, notes)
    if options.lerobot_units or options.lerobot_episodes:
        notes.append("the options for LeRobot have no effect on this log")
    aligner = _Aligner(bag, topics, options, notes)
    empty = True
    for now, blocks in bag.rounds([name for names in topics.values() for name in names], progress):
        for role in sorted(topics, key=lambda role: role != roles.INFO):
            for name in topics[role]:
                aligner.add(role, name, blocks.get(name, []))
        if log := aligner.emit(aligner.settled(now)):
            empty = False
            yield log
    last = aligner.emit(None)
    if bag.dropped:
        notes.append(f"the recorder dropped {bag.dropped} messages")
    notes += bag.damage
    if last:
        yield last
    elif empty:
        cause = f" ({bag.damage[-1]})" if bag.damage else ""
        problem = f"has no joint positions{cause}; name other states with --topic joint_states=NAME"
        raise NoStatesError(problem, field=topics[roles.STATES][0])


class _Aligner:
    def __init__(
        self, bag: TopicSource, topics: roles.Topics, options: LogOptions, notes: list[str]
    ) -> None:
        self._path = bag.path
        self._ours = roles.is_ours(bag)
        self._is_excerpt = not isinstance(bag, Bag)
        self._options = options
        self._notes = notes
        self._column_map = ColumnMap(bag.topics, options, notes)
        self._note = self._column_map.note
        self._tracks = {role: Track() for role in _ORDER if role in topics}
        self._players = {
            name: TrajectoryPlayer(name, self._note)
            for name in topics.get(roles.COMMANDS, [])
            if bag.topics[name] == roles.TRAJECTORY
        }
        self._publishers = {
            (role, name): Publishers(role, self._note)
            for role, names in topics.items()
            for name in names
            if not self._ours
        }
        self._odometry = OdometryFrame(bag, options.robot, self._note)
        self._waiting: list[Block] = []  # the times of the rows to come
        self.joints: list[str] = []
        self._leader = ""  # the joint whose messages make the rows
        self._origin: int | None = None
        self._last: int | None = None
        self._period = self._segment = 0
        self._newest: dict[str, int] = {}  # the newest log time of each steady topic
        self._paired = False  # each state has a command with its stamp

    def add(self, role: str, topic: str, blocks: list[Block]) -> None:
        if publishers := self._publishers.get((role, topic)):
            blocks = publishers.separate(blocks)
        for block in blocks:
            if topic in self._players:
                self._players[topic].add(block)
            elif role != roles.ODOM or self._odometry.accepts(block):
                self._add(role, block)

    def _add(self, role: str, block: Block) -> None:
        if role == roles.INFO:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                info = json.loads(block.texts["data"][0])
                if "joint_temperature" in info["signals"]:
                    self._column_map.robot_joints = list(info["joint_names"])
        elif mapped := self._column_map.columns(role, block):
            self._tracks[role].add(mapped)
            if role in (*_EVERY_TICK, roles.POLICY) and role != roles.GAINS:
                self._newest[role] = int(mapped.log_time[-1])
            if role == roles.STATES and "joint_pos" in mapped:
                times = mapped.log_time, mapped.publish_time, mapped.stamp
                self._waiting.append(Block(mapped.topic, *times, {}, mapped.texts))

    def settled(self, now: int) -> int:
        """The log time before which no more messages are expected."""
        return max(min([now, *self._newest.values()]) - LATENESS, now - BACKLOG)

    def emit(self, until: int | None) -> Log | None:
        """The rows that arrived before a log time, or all."""
        if not (ticks := self._due(until)):
            return None
        states = self._tracks[roles.STATES]
        states.clock = states.clock or self._state_clock(ticks)
        ticks = self._commanded(ticks) if self._ours and states.clock == "stamp" else ticks
        if not ticks or not (ticks := self._rising(ticks, states.clock)):
            return None
        times: Times = getattr(ticks, states.clock)
        steps = np.diff(times, prepend=times[0] if self._last is None else self._last)
        self._period = self._period or int(np.median(steps[1:] if len(times) > 1 else 0))
        self._last = int(times[-1])
        columns: Columns = {}
        first = 0
        for role, track in self._tracks.items():
            if track.blocks:
                track.clock = track.clock or self._clock(role, track, ticks)
                at = self._moments(role, getattr(ticks, track.clock))
                if self._origin is None and role in _EVERY_TICK:
                    at = self._reaching_back(track, at) if self._is_excerpt else at
                    first = max(first, self._first_row(track, at, times))
                if role in (roles.COMMANDS, roles.GAINS):
                    self._note_unknown_joints(track)
                held = track.hold(at, self.joints)
                if role == roles.ODOM:
                    held = self._odometry.of_imu(held, columns, self.joints)
                columns = held | columns
        if self._players:
            first = max(first, self._play(ticks, states.clock, columns))
        if "torque_enable" in columns:
            columns["torque_enable"] = columns["torque_enable"] != 0
        gaps = steps > max(GAP_PERIODS * self._period, MIN_GAP)
        columns["segment"] = self._segment + np.cumsum(gaps)
        self._segment = int(columns["segment"][-1])
        if gaps.any():
            self._note("the joint states have gaps; each starts a new segment")
        if first:
            self._note(f"the first {first} samples are left out, as not every topic had begun")
        self._origin = int(times[first]) if self._origin is None else self._origin
        log = Log(
            path=self._path,
            time=(times - self._origin) / NANOSECONDS,
            joint_names=self.joints,
            columns={name: columns[name] for name in COLUMNS if name in columns},
            assumptions=self._notes,
            origin=self._origin,
        ).rows(slice(first, None))
        if not (known := np.isfinite(log.columns["joint_pos"]).all(axis=1)).all():
            self._note("samples that lack a finite position of some joint are left out")
            return log.rows(np.flatnonzero(known))
        return log

    def _note_unknown_joints(self, track: Track) -> None:
        for block in track.blocks:
            if others := [name for name in block.names if name not in self.joints]:
                self._note(f"{block.topic}: left out, as they have no state: {listed(others)}")

    def _play(self, ticks: Block, clock: str, columns: Columns) -> int:
        """Adds the trajectories' targets to the columns. Returns the first row to keep."""
        times = getattr(ticks, clock)
        first = 0
        for topic, player in self._players.items():
            played = player.play(ticks, clock, self._period, self.joints, columns)
            for name, values in played.items():
                known = columns.get(name, values)
                columns[name] = np.where(np.isnan(known), values, known)
            if self._origin is None:
                begun = np.flatnonzero(np.isfinite(played["target_pos"]).any(axis=1))
                if begun.size and times[begun[0]] - times[0] <= START_UP:
                    first = max(first, int(begun[0]))
                else:
                    self._note(f"{topic} begins late, and its values are NaN until then")
        return first

    def _due(self, until: int | None) -> Block | None:
        waiting = self._waiting
        # The first rows decide the joints, the clock and the period, so they must not be few.
        since = (until or 0) - (0 if self.joints else NANOSECONDS)
        if not waiting or (until is not None and waiting[0].log_time[0] > since):
            return None
        if not self.joints:
            widest = sorted(waiting, key=lambda block: -len(block.names))
            measured = self._measured()
            names = [name for block in widest for name in block.names if name in measured]
            if not names:
                waiting.clear()
                return None
            self.joints = list(dict.fromkeys(names))
            self._leader = next(
                (
                    name
                    for name in self.joints
                    if sum(len(block) for block in waiting if name in block.names) >= MIN_TURNS
                ),
                self.joints[0],
            )  # a stray message must not make the only row
            if len(self.joints) > len(widest[0].names):
                self._note(
                    f"the joints come in separate messages; rows are those of {self._leader}"
                )
        if late := [name for block in waiting for name in block.names if name not in self.joints]:
            self._note(f"left out, as they have no position at the start: {listed(late)}")
        leading = [block for block in waiting if self._leader in block.names]
        waiting.clear()
        if not leading:
            return None
        ticks = Block.join(leading)
        # Our recordings are in the order of sending, even where an arrival time steps back.
        if not self._ours:
            ticks = ticks.rows(np.argsort(ticks.log_time, kind="stable"))
        arrived = np.maximum.accumulate(ticks.log_time)
        count = len(ticks) if until is None else int(np.searchsorted(arrived, until))
        if count < len(ticks):
            waiting.append(ticks.rows(slice(count, None)))
        return ticks.rows(slice(count))

    def _measured(self) -> set[str]:
        blocks = [block for block in self._tracks[roles.STATES].blocks if "joint_pos" in block]
        return {
            block.names[index]
            for block in blocks
            for index in np.flatnonzero(np.isfinite(block["joint_pos"]).any(axis=0))
        }

    def _state_clock(self, ticks: Block) -> str:
        stamped = len(ticks) == 1 or (np.diff(ticks.stamp) != 0).mean() > 0.5
        stamped = stamped and bool(self._ours or ticks.stamp.any())
        if self._options.clock == "header" and not stamped:
            raise InputError("has no header stamps that rise; use --clock log", field=ticks.topic)
        if self._options.clock is None and not stamped:
            self._note(f"{ticks.topic} has no stamps that rise, so time is that of arrival")
        elif self._options.clock is None and not self._ours:
            self._note(f"time is the header stamp of {ticks.topic}; --clock log takes its arrival")
        return "stamp" if stamped and self._options.clock != "log" else "log_time"

    def _commanded(self, ticks: Block) -> Block:
        """Without the states whose own command is lost, as the one before would mislead."""
        if not (commands := self._tracks.get(roles.COMMANDS)) or not commands.blocks:
            return ticks
        paired = np.isin(ticks.stamp, np.concatenate([block.stamp for block in commands.blocks]))
        # Where a driver reads the states from a topic, they have the stamps of their publisher.
        self._paired = self._paired or bool(paired.mean() > 0.5)
        if not self._paired or paired.all():
            return ticks
        self._note("samples whose applied command is not in the bag are left out")
        return ticks.rows(paired)

    def _rising(self, ticks: Block, clock: str) -> Block:
        times = getattr(ticks, clock)
        before = times[0] - 1 if self._last is None else self._last
        newest = np.maximum.accumulate(np.concatenate([[before], times[:-1]]))
        if (back := (newest - times).max()) > SAME_CLOCK:
            remedy = "use --clock log" if clock == "stamp" else "read the bag's files one by one"
            problem = f"its time goes back by {back / NANOSECONDS:.1f} s; {remedy}"
            raise InputError(problem, field=ticks.topic)
        if (times <= newest).any():
            self._note(f"{ticks.topic}: samples that are no later than the one before are left out")
        return ticks.rows(times > newest)

    def _clock(self, role: str, track: Track, ticks: Block) -> str:
        block = track.blocks[0]
        states = self._tracks[roles.STATES].clock
        commands = self._tracks.get(roles.COMMANDS)
        if role == roles.MODE:  # one process sends it and the states, in the order that they happen
            return (
                "publish_time"
                if ticks.publish_time.all() and block.publish_time.all()
                else "log_time"
            )
        if self._ours and role in (roles.GAINS, roles.POLICY) and commands and commands.clock:
            return commands.clock
        clock = "log_time"
        if states == "stamp":
            # Compared on arrival, as a simulation's clock runs at a pace of its own.
            known = Block.join([ticks, *self._waiting])
            near = np.searchsorted(known.log_time, block.log_time).clip(max=len(known) - 1)
            offset = np.median(np.abs(block.stamp - known.stamp[near]))
            shared = self._ours and np.isin(block.stamp, known.stamp).any()
            if shared or (block.stamp.any() and offset < SAME_CLOCK):
                clock = "stamp"
        if not self._ours or clock != states:
            by = "header stamp" if clock == "stamp" else "time of arrival"
            why = ", having no stamps on the states' clock" if clock != states else ""
            self._note(f"{block.topic} is held from each message to the next, by {by}{why}")
        return clock

    def _moments(self, role: str, times: Times) -> Times:
        """A command that comes just after a state is the one in force for most of that row."""
        if role not in (roles.COMMANDS, roles.GAINS) or (
            self._ours and self._tracks[role].clock == "stamp"
        ):
            return times
        steps: Times = np.diff(times, append=times[-1] + self._period)
        lead: Times = steps.clip(max=self._period) // 2
        return times + lead

    def _reaching_back(self, track: Track, at: Times) -> Times:
        """An export cuts running topics at one moment, and so loses what the first row held."""
        start = min(getattr(block, track.clock).min() for block in track.blocks)
        if not 0 < start - at[0] < self._period:
            return at
        self._note(f"the first sample has the next value of {track.blocks[0].topic}")
        return np.asarray(np.maximum(at, start))

    def _first_row(self, track: Track, at: Times, times: Times) -> int:
        blocks = track.blocks
        starts = np.searchsorted(at, [getattr(block, track.clock).min() for block in blocks])
        early = [int(row) for row in starts if row < len(at) and times[row] - times[0] <= START_UP]
        if not early:
            self._note(f"{blocks[0].topic} begins late, and its values are NaN until then")
        # A later form of the same joints is no late start.
        return (
            max(early, default=0)
            if len({frozenset(b.names) for b in blocks}) > 1
            else min(early, default=0)
        )
