"""When the takeover process steps in, and with which command."""

from simreal_deploy.servo.takeover.__main__ import WAITS, watch
from simreal_deploy.servo.takeover.standby import Armed

SILENCE = [None] * (2 * WAITS)


class Script:
    """A link that gives these messages, None for each wait in vain, and then closes."""

    def __init__(self, *messages):
        self.left = list(messages)
        self.closed = False

    def receive(self, _):
        self.closed = not self.left
        return self.left.pop(0) if self.left else None


def test_a_death_before_the_driver_takes_control_leaves_the_robot_alone():
    assert watch(Script(*SILENCE), 0.1) is None


def test_while_the_driver_takes_control_a_death_counts_but_silence_does_not():
    link = Script(Armed(b"damping"), *SILENCE)
    assert watch(link, 0.1) == b"damping"
    assert link.closed


def test_after_the_first_beat_silence_counts_too():
    link = Script(Armed(b"damping"), b"hold", *SILENCE)
    assert watch(link, 0.1) == b"hold"
    assert not link.closed
