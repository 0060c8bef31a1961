import gc
import os
import re
import resource
import subprocess
import sys
import weakref

import pytest

from simreal_deploy.common import real_time
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.real_time import RealTime
from simreal_deploy.ros.config.run_options import RunOptions

CHILD = """
import os, threading, time
from simreal_deploy.common.real_time import RealTime, use_batch_scheduling
thread = threading.Thread(target=time.sleep, args=(60,), daemon=True)
thread.start()
use_batch_scheduling()
assert os.sched_getscheduler(thread.native_id) == os.SCHED_BATCH
cpu = max(os.sched_getaffinity(0))
notes = " ".join(RealTime(7, True, str(cpu)).for_servo())
assert os.sched_getaffinity(thread.native_id) == {cpu}
assert (os.sched_getparam(thread.native_id).sched_priority == 7) != ("rtprio" in notes)
locked = int(open("/proc/self/status").read().split("VmLck:")[1].split()[0])
assert (locked > 0) != ("memlock" in notes)
"""


def test_each_is_taken_by_every_thread_or_else_noted():
    child = subprocess.run([sys.executable, "-c", CHILD], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr


SLICED = """
import os
from simreal_deploy.common.real_time import RealTime
nice = os.nice(3)
RealTime().for_servo()
assert os.nice(0) == nice
print(os.path.exists("/proc/self/sched") and open("/proc/self/sched").read())
"""


def test_a_short_slice_is_taken_unasked_and_the_niceness_kept():
    told = subprocess.check_output([sys.executable, "-c", SLICED], text=True)
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if release < (6, 12) or "se.slice" not in told:
        pytest.skip("this kernel's slices cannot be chosen, or cannot be seen")
    assert re.search(r"se\.slice\s*:\s*100000\n", told)


def test_what_is_not_permitted_gets_its_remedy(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    monkeypatch.setattr(os, "sched_setaffinity", refuse)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1 << 23, 1 << 23))
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)
    monkeypatch.setattr(real_time, "_may_lock_past_limit", lambda: False)
    cpus, memory, priority = RealTime(49, True, "0").for_servo()
    assert "rtprio 99" in priority
    assert "choose from" in cpus
    assert "memlock unlimited" in memory
    assert RealTime().for_servo() == []


@pytest.mark.parametrize(("limit", "priority"), [(0, 49), (99, 49), (-1, 49), (20, 19)])
def test_hardware_gets_a_priority_unasked_and_a_simulation_none(monkeypatch, limit, priority):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (limit, limit))
    default = RunOptions(policy="", robot="").real_time
    assert default.resolved(simulated=False).priority == priority
    assert default.resolved(simulated=True).priority == 0
    assert RealTime(0).resolved(simulated=False).priority == 0
    default.check(lockstep=True)


RUNAWAY = """
import os, sys, time
from simreal_deploy.common import real_time
real_time.RUNAWAY_TIME = 0.1
if real_time.RealTime(2).for_servo():
    sys.exit("refused")
told = []
real_time.yield_if_runaway(told.append)
def work(seconds, rest):
    end = time.process_time() + seconds
    while time.process_time() < end and not told:
        busy = time.monotonic() + 0.002
        while time.monotonic() < busy:
            pass
        if rest:
            time.sleep(rest)
work(0.25, 0.001)
assert os.sched_getscheduler(0) == os.SCHED_FIFO
work(1.5, 0)
assert os.sched_getscheduler(0) == os.SCHED_OTHER and len(told) == 1
"""


@pytest.mark.realtime
def test_a_loop_that_never_sleeps_loses_its_priority_and_a_busy_one_does_not():
    child = subprocess.run([sys.executable, "-c", RUNAWAY], capture_output=True, text=True)
    if child.stderr == "refused\n":
        pytest.skip("real-time priority is not permitted here")
    assert child.returncode == 0, child.stderr


def test_the_nodes_come_after_the_servo_and_keep_off_its_cpu(monkeypatch):
    taken = set()
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(os, "sched_setscheduler", lambda _, __, how: taken.add(how.sched_priority))
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: taken.add(tuple(cpus)))
    RealTime(49, cpus="3, 0-1").for_policy()
    assert taken == {48, (0, 1)}
    RealTime(49, cpus="3, 0-1").for_node()
    assert taken == {48, 47, (0, 1)}


@pytest.mark.parametrize(
    ("options", "lockstep", "message"),
    [
        (RealTime(priority=99), False, "give 2 to 98"),
        (RealTime(priority=49), True, "lockstep"),
        *((RealTime(cpus=text), False, "give numbers") for text in ("a", "1-0", "0,", "99999")),
    ],
)
def test_bad_options_are_refused(options, lockstep, message):
    with pytest.raises(InputError, match=message):
        options.check(lockstep=lockstep)


def test_deferred_garbage_waits_for_its_turn():
    class Ring:
        pass

    real_time.defer_garbage()
    try:
        rings = [Ring() for _ in range(2 * gc.get_threshold()[0])]
        for ring in rings:
            ring.next = ring
        first = weakref.ref(rings[0])
        del rings
        assert first()
        real_time.collect_garbage()
        assert not first()
    finally:
        gc.unfreeze()
        gc.enable()
