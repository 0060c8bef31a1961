"""How well this computer suits a servo loop."""

import resource
from collections.abc import Iterator
from pathlib import Path

from simreal_deploy.common.finding import Finding
from simreal_deploy.servo.pacer import Pacer

TRIAL_TIME = 1.0  # s
MISSED_FRACTION = 0.01
_LIMITS = "/etc/security/limits.conf"


def inspect_computer(period: float, root: Path = Path("/")) -> Iterator[Finding]:
    """Nothing here fails a preflight: a loop that is too late faults by itself."""
    yield _wake_ups(period)
    priority, _ = resource.getrlimit(resource.RLIMIT_RTPRIO)
    if priority:
        yield Finding("ok", "priority", "real-time scheduling is permitted")
    else:
        text = f"real-time scheduling is not permitted; give this user an rtprio in {_LIMITS}"
        yield Finding("warning", "priority", text)
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY:
        yield Finding("ok", "memory", "it may be locked")
    else:
        text = f"little may be locked; give this user memlock unlimited in {_LIMITS}"
        yield Finding("warning", "memory", text)
    if _words(root, "sys/kernel/realtime") == {"1"}:
        yield Finding("ok", "kernel", "it has PREEMPT_RT")
    else:
        yield Finding("warning", "kernel", "it lacks PREEMPT_RT, so heavy load can delay a tick")
    governors = _words(root, "sys/devices/system/cpu/cpu*/cpufreq/scaling_governor")
    if slow := sorted(governors - {"performance"}):
        text = f"the governor is {', '.join(slow)}; run cpupower frequency-set -g performance"
        yield Finding("warning", "cpu", text)
    elif governors:
        yield Finding("ok", "cpu", "the governor is performance")


def _words(root: Path, pattern: str) -> set[str]:
    try:
        return {path.read_text().strip() for path in root.glob(pattern)}
    except OSError:
        return set()


def _wake_ups(period: float) -> Finding:
    pacer = Pacer(period, simulated=False)
    while pacer.now < TRIAL_TIME:
        pacer.advance()
    text = (
        f"an idle loop at {1 / period:.0f} Hz missed {pacer.missed} of {pacer.ticks} deadlines, "
        f"and was {1e3 * pacer.worst_lateness:.1f} ms late at worst"
    )
    if pacer.missed <= MISSED_FRACTION * pacer.ticks:
        return Finding("ok", "timing", text)
    return Finding("warning", "timing", f"{text}; end other programs, or lower servo_rate")
