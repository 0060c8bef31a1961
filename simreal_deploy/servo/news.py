"""What the servo process tells recorders and the black box, beside its ring of frames.

The black box imports this module, which therefore needs nothing but the standard library.
"""

from typing import NamedTuple

from simreal_deploy.common.link import plain

MODE = "mode"
ACTIVE_POLICY = "policy/active"
PROFILE = "policy/profile"
STATUS = "/diagnostics"
"""Its text is the JSON of a list of reports."""
STOPPING_FOR = "stopping for"
"""No topic: the fault in which a stop that has begun will end."""
FAULT = "fault"
"""No topic: the cause, after the mode and the status that tell of it."""


class WantNews(NamedTuple):
    """Asks for the latest `Announced` of each kind, and for all that follow."""


@plain(7)
class Announced(NamedTuple):
    topic: str
    text: str
    clock: int
    """ns on the monotonic clock."""
    token: int = 0
    """Of the policy that a profile describes."""
    orphaned: bool = False
    """robot_node has gone, so nobody publishes it."""
