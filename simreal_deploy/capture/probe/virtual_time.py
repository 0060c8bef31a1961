"""A clock that follows the simulation, so that a script neither sleeps nor runs out of time."""

from __future__ import annotations

import queue  # noqa: F401 - like subprocess and threading, it binds the real clock as it loads
import subprocess  # noqa: F401
import threading
import time
from typing import Callable

SLACK = 2e-6  # s: time.time() resolves no better
SPIN_READS = 50  # of a clock that stands still, after which the script is in a busy wait
SPIN_STEPS = (1e-9, 1e-4)  # s: the least and the most by which a read then advances it
TURN_TIMEOUT = 1.0  # real s for a woken thread to sleep again

_real_sleep = time.sleep
_real_time = time.monotonic


class VirtualTime:
    """Real until `start`. From then on, only steps and the sleeps of one thread advance it.

    That thread waits for the others that its sleep wakes, so a policy in a thread of its own keeps
    the rate that it would have on a fast computer.
    """

    def __init__(self) -> None:
        self.after_sleep: Callable[[], None] = lambda: None
        self._started: float | None = None
        self._elapsed = 0.0
        self._simulated: float | None = None
        self._next_step = 0.0
        self._reads = 0
        self._leader = 0
        self._wake_times: dict[int, float] = {}
        self._changed = threading.Condition()

    def install(self) -> None:
        for name in ("time", "monotonic", "perf_counter"):
            read = self._reader(getattr(time, name))
            setattr(time, name, read)
            setattr(time, f"{name}_ns", _Builtin(lambda read=read: int(read() * 1e9)))
        time.sleep = _Builtin(self.sleep)  # type: ignore[assignment]

    def start(self) -> None:
        self._leader = threading.get_ident()
        if self._started is None:
            self._started = _real_time()

    def step(self, timestep: float) -> None:
        """Before each step of the physics."""
        self.start()
        self._simulated = self._elapsed if self._simulated is None else self._simulated + timestep
        self._advance(self._simulated)
        self._next_step = self._elapsed + timestep

    def sleep(self, duration: float) -> None:
        me = threading.get_ident()
        if self._started is None and threading.current_thread() is threading.main_thread():
            _real_sleep(duration)
        elif me == self._leader:
            self._advance(self._elapsed + duration)
            self._await_others()
            self.after_sleep()
        else:
            self._follow(me, duration)

    def _reader(self, real: Callable[[], float]) -> Callable[[], float]:
        offset = real() - _real_time()

        def read() -> float:
            if self._started is None:
                return real()
            self._reads += 1
            if self._reads > SPIN_READS and threading.get_ident() == self._leader:
                self._spin()
            return offset + self._started + self._elapsed

        return _Builtin(read)

    def _spin(self) -> None:
        """A busy wait is mostly for the next step, and must end no later, or the clock drifts."""
        least, most = SPIN_STEPS
        step = min(least * 2 ** min(self._reads - SPIN_READS, 30), most)
        self._elapsed = max(self._elapsed + step, self._next_step)

    def _advance(self, to: float) -> None:
        self._reads = 0
        self._elapsed = max(self._elapsed, to)
        if self._wake_times:
            with self._changed:
                self._changed.notify_all()

    def _due(self) -> list[int]:
        return [who for who, at in self._wake_times.items() if at <= self._elapsed + SLACK]

    def _await_others(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._due(), TURN_TIMEOUT):
                for who in self._due():  # it has ended, or waits for something else
                    del self._wake_times[who]

    def _follow(self, me: int, duration: float) -> None:
        with self._changed:
            wake = self._wake_times[me] = self._elapsed + max(duration, 2 * SLACK)
            self._changed.notify_all()
            patience = duration + (0.0 if self._simulated is None else 2 * TURN_TIMEOUT)
            while self._elapsed + SLACK < wake:
                if not self._changed.wait(patience):  # the simulation waits for this thread
                    return


class _Builtin:
    """Like the function that it replaces, it does not become a method in a class's body."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __call__(self, *args: float) -> float:
        return self._function(*args)  # type: ignore[return-value]
