"""Times a policy against its period, on this machine."""

import time
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.finding import Finding, Level
from simreal_deploy.policy.paced import PacedEncoder
from simreal_deploy.policy.policy import Policy
from simreal_deploy.safety.guard import COAST_PERIODS

RUNS = 200
ENCODER_RUNS = 5
BUDGET = 2.0  # s for the measurement
TIGHT = 0.5  # of the time allowed; ROS and the guard need their share


def timing(policy: Policy, clock: Callable[[], float] = time.perf_counter) -> Finding:
    """Of the ticks, unless an encoder with a rate of its own fares worse."""
    paced = [stage for stage in policy.stages if isinstance(stage, PacedEncoder)]
    findings = [_ticks(policy, paced, clock)]
    findings += [_encoder(each, policy.period, clock) for each in paced]
    policy.reset()
    return max(findings, key=lambda each: ("ok", "warning", "failure").index(each.level))


def _encoder(encoder: PacedEncoder, period: float, clock: Callable[[], float]) -> Finding:
    """It runs too seldom to show among the ticks. Its first run is within the tick of `start`."""
    ticks = min(max(encoder.delay, 1), COAST_PERIODS - 1)
    remedy = "raise its `delay`, and its `every` if need be"
    if ticks == COAST_PERIODS - 1:
        remedy = "the guard waits no longer for the first tick, so use a faster provider"
    times: list[float] = []
    while len(times) < ENCODER_RUNS and sum(times) < BUDGET:
        start = clock()
        encoder.network.run()
        times.append(clock() - start)
    return _judged(f"the encoder {encoder.prefix[:-1]}", times, ticks * period, remedy)


def _ticks(policy: Policy, paced: list[PacedEncoder], clock: Callable[[], float]) -> Finding:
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
        for encoder in paced:  # in a run, it has the time between the ticks
            encoder.wait()
    return _judged(what, times, allowed, remedy)


def _judged(what: str, times: list[float], allowed: float, remedy: str) -> Finding:
    usual, slow = np.percentile(times, [50, 95])
    level: Level = "failure" if usual > allowed else "warning" if slow > TIGHT * allowed else "ok"
    text = (
        f"{what} takes {1e3 * usual:.2f} ms (95% within {1e3 * slow:.2f}) of {1e3 * allowed:.1f} ms"
    )
    return Finding(level, "timing", text if level == "ok" else f"{text}; {remedy}")
