"""The process that waits for a fault, and then hands a copy of all that it holds to a writer.

Until then it only stores what the servo process and the policies send, and never reads a ring.
It imports nothing but the standard library, so that it starts in a moment and stays small. It has
a session of its own, and outlives the servo process and robot_node.
"""

import collections
import functools
import math
import mmap
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable

from simreal_deploy.common import shared_memory
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import leave_real_time, use_batch_scheduling
from simreal_deploy.common.signals import ENDING_SIGNALS
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.ros.black_box.messages import LOST, Over, Snapshot, Watch
from simreal_deploy.ros.config.claim import policy_address, servo_address
from simreal_deploy.servo import news
from simreal_deploy.servo.news import Announced

PERIOD = 0.25  # s between looks at the policies' answers
AFTER_FAULT = 2.0  # s that are kept too, or a quarter of the ring
AFTER_STOP = 8.0  # s, or half of the ring: a quadruped has lain down by then, and has its fault
ANSWER_BYTES = 32 << 20  # minutes of them, since a replay has to begin at an episode's first tick
MAX_NEWS = 256  # of each topic
MAX_WRITERS = 2
MAX_ORPHANS = 1  # rings of frames that are held after their policy has ended
_AT_REST = ("passive", "fault")


class Keeper:
    def __init__(
        self, node: Link, watch: Watch, ring: mmap.mmap, write: Callable[[Snapshot], bool]
    ) -> None:
        """`write` tells whether it could take the snapshot now."""
        self._node = node
        self._watch = watch
        self._ring = ring
        self._write = write
        self._servo = Link.connect(servo_address(watch.namespace))
        if self._servo:
            self._servo.send(news.WantNews())
        self._news: dict[str, collections.deque[Announced]] = collections.defaultdict(
            functools.partial(collections.deque, maxlen=MAX_NEWS)
        )
        self._profiles: dict[int, Announced] = {}
        self._policies: dict[int, Link] = {}
        self._layouts: dict[int, bytes] = {}
        self._rings: dict[int, int] = {}
        self._orphans: collections.deque[int] = collections.deque()
        self._answers: collections.deque[tuple[int, bytes]] = collections.deque()
        self._answer_bytes = 0
        self._cause = ""
        self._due = math.inf
        self._kept = 0
        """Frames that had been written at the last snapshot."""
        self._over = False

    @property
    def done(self) -> bool:
        return not self._cause and (self._over or (self._node.closed and not self._servo))

    def wait(self) -> None:
        links = [link for link in (self._servo, self._node) if link and not link.closed]
        select.select(links, (), (), PERIOD)

    def attend(self, now: float) -> None:
        """`now` is in s on the monotonic clock."""
        self._hear_node(now)
        self._hear_servo(now)
        self._hear_policies()
        if self._cause and (now >= self._due or self._over or not self._servo):
            self._keep()

    def _hear_node(self, now: float) -> None:
        if self._node.closed:
            return
        while (message := self._node.receive_ready()) is not None:
            if isinstance(message, Announced):
                self._take(message, now)
            self._over |= isinstance(message, Over)
        if self._node.closed and not self._over:
            self._take(Announced(news.STOPPING_FOR, "robot_node has died", round(1e9 * now)), now)

    def _hear_servo(self, now: float) -> None:
        if not (servo := self._servo):
            return
        while isinstance(message := servo.receive_ready(), Announced):
            self._take(message, now)
        if servo.closed:
            servo.close()
            self._servo = None
            modes = self._news[news.MODE]
            if self._node.closed and modes and modes[-1].text not in _AT_REST:  # who would tell?
                text = "the servo process has died"
                self._take(Announced(news.STOPPING_FOR, text, round(1e9 * now)), now)

    def _take(self, message: Announced, now: float) -> None:
        if message.topic == news.PROFILE:
            self._meet(message)
            return
        self._news[message.topic].append(message)
        if message.topic == news.FAULT:
            self._cause = message.text
            self._due = min(self._due, now + min(AFTER_FAULT, self._watch.ring_time / 4))
        elif message.topic == news.STOPPING_FOR:
            self._cause = self._cause or message.text
            self._due = min(self._due, now + min(AFTER_STOP, self._watch.ring_time / 2))

    def _meet(self, profile: Announced) -> None:
        if profile.token in self._profiles:
            return
        self._profiles[profile.token] = profile
        if len(self._profiles) > MAX_NEWS:
            del self._profiles[next(iter(self._profiles))]
        if link := Link.connect(policy_address(profile.token, self._watch.namespace)):
            link.decode = bytes
            self._policies[profile.token] = link

    def _hear_policies(self) -> None:
        for token, link in list(self._policies.items()):
            while isinstance(data := link.receive_ready(), bytes):
                if token in self._layouts:
                    self._answers.append((token, data))
                    self._answer_bytes += len(data)
                else:
                    self._layouts[token] = data
                    if link.descriptor >= 0:
                        self._rings[token] = link.descriptor
            if link.closed:
                self._policies.pop(token).close()
                if token in self._rings:
                    self._orphans.append(token)
        while len(self._orphans) > MAX_ORPHANS:
            os.close(self._rings.pop(self._orphans.popleft()))
        while self._answer_bytes > ANSWER_BYTES:
            self._answer_bytes -= len(self._answers.popleft()[1])

    def _written(self) -> int:
        return int.from_bytes(self._ring[:8], sys.byteorder)

    def _keep(self) -> None:
        written = self._written()
        whole = written - 1 if self._servo else written  # see `FrameReader.written`
        if written > self._kept and whole:  # a frozen servo process is reported again and again
            ring = self._ring[:]
            told = [each for topic in self._news.values() for each in topic]
            snapshot = Snapshot(
                run=self._watch.run,
                cause=self._cause,
                ring=ring,
                whole=whole,
                written=self._written(),
                news=[*self._profiles.values(), *told],
                layouts=self._layouts,
                answers=list(self._answers),
                rings=dict(self._rings),
            )
            if not self._write(snapshot):
                return
        self._kept = written
        self._cause = ""
        self._due = math.inf


class Writers:
    """Each is a process of its own, so that its imports cost nothing before or after."""

    def __init__(self) -> None:
        self._running: list[subprocess.Popen[bytes]] = []

    def start(self, snapshot: Snapshot) -> bool:
        if self.count() >= MAX_WRITERS:
            return False
        command = [sys.executable, "-m", "simreal_deploy.ros.black_box.writer"]
        try:
            with os.fdopen(os.memfd_create("simreal"), "w+b") as file:
                pickle.dump(snapshot, file)
                file.seek(0)
                rings = list(snapshot.rings.values())
                self._running.append(subprocess.Popen(command, stdin=file, pass_fds=rings))
        except OSError as error:
            print(f"black box: {LOST}: {error.strerror}", file=sys.stderr)
        return True

    def count(self) -> int:
        self._running = [each for each in self._running if each.poll() is None]
        return len(self._running)

    def wait(self) -> None:
        for each in self._running:
            each.wait()


@unblocked_output()
def main() -> None:
    node = Link.inherited()
    for number in ENDING_SIGNALS:  # it ends with the run, whose stop may yet bring a fault
        signal.signal(number, signal.SIG_IGN)  # a writer inherits this
    leave_real_time()
    use_batch_scheduling()
    if not isinstance(watch := node.receive(10.0), Watch):
        return
    writers = Writers()
    keeper = Keeper(node, watch, shared_memory.attach(node.descriptor), writers.start)
    while not keeper.done:
        keeper.wait()
        keeper.attend(time.monotonic())
        writers.count()
    writers.wait()


if __name__ == "__main__":
    main()
