"""What a control loop can ask of Linux and of Python, to be on time."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
import re
import resource
import signal
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.garbage import USUAL_THRESHOLD

PRIORITIES = range(2, 99)  # the nodes take less, and 99 is for the kernel's own threads
AUTOMATIC = -1
DEFAULT_PRIORITY = 49  # under PREEMPT_RT, a network card's interrupt thread has 50
RUNAWAY_TIME = 0.5  # s of CPU time, over which a loop's load is judged
RUNAWAY_LOAD = 0.95  # of a core
_KILL_AFTER = 2.0  # s at a real-time priority without a sleep, in code that no signal leaves
RUNAWAY = (
    "the loop has hardly slept for half a second, so it has given up its real-time "
    "priority; `simreal doctor --policy` says which rate this computer can hold"
)
_LOCK_WHAT_IS_TOUCHED = 1 | 2 | 4  # MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT
_MADV_COLLAPSE = 25
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_LARGEST_ON_HEAP = 32 << 20  # bytes; the most that glibc takes
_HUGE_PAGE = 1 << 21
_SLICE = 100_000  # ns, the shortest that Linux grants
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # most C libraries have no function for it
_LIMITS = "/etc/security/limits.conf"


class RealTime(NamedTuple):
    priority: int = 0
    """SCHED_FIFO's, for the servo process. 0 leaves the usual scheduler; see also `resolved`."""
    lock_memory: bool = False
    cpus: str = ""
    """Such as `3,1-2`. The servo process gets the first, and the nodes any others."""

    def check(self, *, lockstep: bool = False) -> None:
        if self.priority not in (AUTOMATIC, 0, *PRIORITIES):
            allowed = f"{PRIORITIES[0]} to {PRIORITIES[-1]}, such as 49, or 0 for none"
            raise InputError(f"is {self.priority}; give {allowed}", field="priority")
        if self.priority > 0 and lockstep:
            problem = "would starve the computer in lockstep, which never sleeps; leave one out"
            raise InputError(problem, field="priority")
        self._numbers()

    def resolved(self, *, simulated: bool) -> "RealTime":
        """`AUTOMATIC` is none in a simulation, and else the default or the most that is allowed."""
        if self.priority != AUTOMATIC:
            return self
        allowed = resource.getrlimit(resource.RLIMIT_RTPRIO)[0] - 1  # the helpers take one more
        priority = min(allowed, DEFAULT_PRIORITY) if allowed in PRIORITIES else DEFAULT_PRIORITY
        return self._replace(priority=0 if simulated else priority)

    def _numbers(self) -> list[int]:
        numbers: list[int] = []
        count = os.cpu_count() or 1
        for part in self.cpus.split(",") if self.cpus else ():
            match = re.fullmatch(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", part, re.ASCII)
            first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
            if not first <= last < count:
                problem = (
                    f"is {self.cpus!r}; give numbers from 0 to {count - 1}, such as 1 or 3,0-1"
                )
                raise InputError(problem, field="cpus")
            numbers += range(first, last + 1)
        return numbers

    def for_servo(self) -> list[str]:
        """Take them for this process. Gives a note on each that is not permitted."""
        notes = self._take(self._numbers()[:1])
        if self.priority:
            _use_huge_pages()
        if self.priority and not _prioritize(_threads(os.getpid()), self.priority):
            notes.append(
                "real-time priority is not permitted, so other programs can delay the loop; allow "
                f"`rtprio 99` in {_LIMITS}, or give a container --cap-add SYS_NICE"
            )
        return notes

    def for_policy(self) -> list[str]:
        """The calling thread comes next after the servo's. A background inference stays behind."""
        if self.priority:
            _use_huge_pages()
            _prioritize([0], self.priority - 1, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK)
        return self._take(self._numbers()[1:])

    def for_node(self) -> list[str]:
        """A node carries an operator's stop and velocity, and comes after the policy."""
        if self.priority:
            _prioritize(_threads(os.getpid()), max(self.priority - 2, 1))
        return self._take(self._numbers()[1:])

    def for_helper(self, pid: int) -> None:
        """An emulator or a takeover process must get to run whatever the servo's does."""
        _shorten_slices(pid)
        if self.priority:
            _prioritize(_threads(pid), self.priority + 1)

    def _take(self, cpus: list[int]) -> list[str]:
        notes = []
        _shorten_slices(os.getpid())
        if cpus and not _pin(cpus):
            notes.append(
                f"CPU {','.join(map(str, cpus))} is not permitted, so nothing is pinned; "
                f"choose from {','.join(map(str, sorted(os.sched_getaffinity(0))))}"
            )
        if self.lock_memory and not _lock():
            notes.append(
                "locking memory is not permitted, so it may be paged out; allow `memlock "
                f"unlimited` in {_LIMITS}, or give a container --ulimit memlock=-1"
            )
        return notes


def _threads(pid: int) -> list[int]:
    """Linux schedules each by itself, and DDS receives in threads of its own."""
    return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]


def _shorten_slices(pid: int) -> None:
    """Since Linux 6.12, a thread that asks for less at a time is woken sooner. Anyone may ask."""
    if (call := _SCHED_SETATTR.get(platform.machine())) is None or struct.calcsize("P") != 8:
        return
    for thread in _threads(pid):
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(thread) == os.SCHED_OTHER:
                nice = os.getpriority(os.PRIO_PROCESS, thread)
                wish = struct.pack("=IIQiIQQQ", 48, os.SCHED_OTHER, 0, nice, 0, _SLICE, 0, 0)
                ctypes.CDLL(None).syscall(call, thread, wish, 0)


def _prioritize(threads: list[int], priority: int, policy: int = os.SCHED_FIFO) -> bool:
    for thread in threads:
        try:
            os.sched_setscheduler(thread, policy, os.sched_param(priority))
        except ProcessLookupError:  # it has ended since
            continue
        except OSError:
            return False
    return True


def yield_if_runaway(
    tell: Callable[[str], object] = lambda _: None,
    cpu_time: Callable[[], float] = time.process_time,
) -> None:
    """From now on, this process loses any real-time priority if it hardly ever sleeps.

    It would otherwise starve all that is below it. Call it from the main thread. `tell` is
    called in a signal handler.
    """
    last = time.monotonic(), cpu_time()

    def judge(*_: object) -> None:
        nonlocal last
        began, used = last
        last = time.monotonic(), cpu_time()
        if last[1] - used > RUNAWAY_LOAD * (last[0] - began):
            give_up()

    def give_up(*_: object) -> None:  # on a shared core, a loop may never sleep at any load
        if _demote(_threads(os.getpid())):
            tell(RUNAWAY)

    signal.signal(signal.SIGXCPU, give_up)
    signal.signal(signal.SIGPROF, judge)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, RUNAWAY_TIME, RUNAWAY_TIME)
    atexit.register(signal.setitimer, signal.ITIMER_PROF, 0.0)  # at exit, the signal would kill
    with contextlib.suppress(ValueError):  # the limit is lower already
        resource.setrlimit(
            resource.RLIMIT_RTTIME, (round(1e6 * RUNAWAY_TIME), round(1e6 * _KILL_AFTER))
        )


def leave_real_time() -> None:
    """For the calling thread, which may have inherited a priority."""
    _demote([0])


def _demote(threads: list[int]) -> bool:
    """Tells whether any had a real-time priority."""
    demoted = False
    for thread in threads:
        with contextlib.suppress(OSError):
            policy = os.sched_getscheduler(thread)
            if policy & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO:
                usual = os.SCHED_OTHER | policy & os.SCHED_RESET_ON_FORK  # only root may clear it
                os.sched_setscheduler(thread, usual, os.sched_param(0))
                demoted = True
    return demoted


def keep_freed_memory() -> None:
    """Or glibc gives up the pages of each large message, and faults them in for the next."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _LARGEST_ON_HEAP)
    mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_ON_HEAP)


def _use_huge_pages() -> None:
    """For what start-up has allocated. From Linux 6.1 on, it makes a paced tick a tenth quicker."""
    madvise = ctypes.CDLL(None).madvise
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        span, permissions, *rest = line.split()
        if permissions == "rw-p" and rest[3:] in ([], ["[heap]"]):
            start, end = (int(each, 16) for each in span.split("-"))
            for page in range(start + -start % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                madvise(ctypes.c_void_p(page), ctypes.c_size_t(_HUGE_PAGE), _MADV_COLLAPSE)


def _pin(cpus: list[int]) -> bool:
    for thread in _threads(os.getpid()):
        try:
            os.sched_setaffinity(thread, cpus)
        except ProcessLookupError:
            continue
        except OSError:
            return False
    return True


def _lock() -> bool:
    """Never under a limit that applies: an allocation past it would fail, in mid-run."""
    _, most = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    if most != resource.RLIM_INFINITY and not _may_lock_past_limit():
        return False
    return bool(ctypes.CDLL(None).mlockall(_LOCK_WHAT_IS_TOUCHED) == 0)


def _may_lock_past_limit() -> bool:
    """By CAP_IPC_LOCK."""
    match = re.search(r"^CapEff:\s*(\w+)", Path("/proc/self/status").read_text(), re.MULTILINE)
    return bool(match and int(match[1], 16) >> 14 & 1)


@contextlib.contextmanager
def prioritized() -> Iterator[bool]:
    """Gives the calling thread a run's default priority for a while. Tells if that is permitted."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    permitted = _prioritize([0], RealTime(AUTOMATIC).resolved(simulated=False).priority)
    try:
        yield permitted
    finally:
        if permitted:
            os.sched_setscheduler(0, *before)


def use_batch_scheduling() -> None:
    """Keep this process's share of the CPU, but never interrupt another to take it."""
    for thread in _threads(os.getpid()):
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(thread) == os.SCHED_OTHER:
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def defer_garbage() -> None:
    """From now on only `collect_garbage` collects, and never what start-up has made."""
    gc.collect()
    gc.freeze()
    gc.disable()
    gc.set_threshold(USUAL_THRESHOLD)


def collect_garbage() -> None:
    """Call it when a tick is done. It collects when Python would have, so nearly never."""
    counts = gc.get_count()
    thresholds = gc.get_threshold()
    if counts[0] > thresholds[0] and not gc.isenabled():
        gc.collect(max(age for age in range(3) if counts[age] > thresholds[age]))
