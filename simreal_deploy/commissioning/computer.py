"""How well this computer suits a servo loop."""

import resource
from collections.abc import Iterator
from pathlib import Path

from simreal_deploy.common.finding import Finding
from simreal_deploy.common.real_time import prioritized

_LIMITS = "/etc/security/limits.conf"


def inspect_computer(root: Path = Path("/")) -> Iterator[Finding]:
    """Nothing here fails a preflight: a loop that is too late faults by itself."""
    with prioritized() as permitted:
        pass
    if permitted:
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
