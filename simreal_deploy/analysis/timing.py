"""Times a policy against its period, on this machine."""

import time
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.finding import Finding, Level
from simreal_deploy.policy.policy import Policy

RUNS = 200
BUDGET = 2.0  # s for the measurement
TIGHT = 0.5  # of the time allowed; ROS and the guard need their share


def timing(policy: Policy, clock: Callable[[], float] = time.perf_counter) -> Finding:
    state = policy.blank_state()
    command = np.clip(0.0, *policy.command_range)
    chunks = policy.chunks
    allowed = policy.period
    what = "a tick"
    remedy = "use a faster provider, or action chunks"
    if chunks and chunks.spec.background:  # each chunk has to last until the next has come
        ticks = min(chunks.spec.length / 2, chunks.spec.length - (chunks.spec.every or 1))
        allowed = policy.period * ticks
        what = "an inference"
        remedy = "use a faster provider, longer chunks or a lower `every`"
    elif chunks:
        what = "an inference"
        remedy = "set `action.chunk.background`"
    times: list[float] = []
    policy.reset()
    while len(times) < RUNS and sum(times) < BUDGET:
        start = clock()
        if chunks:
            policy.network.advance()
        else:
            policy.step(state, command)
        times.append(clock() - start)
    policy.reset()
    usual, slow = np.percentile(times, [50, 95])
    level: Level = "failure" if usual > allowed else "warning" if slow > TIGHT * allowed else "ok"
    text = (
        f"{what} takes {1e3 * usual:.2f} ms (95% within {1e3 * slow:.2f}) of {1e3 * allowed:.1f} ms"
    )
    return Finding(level, "timing", text if level == "ok" else f"{text}; {remedy}")
