"""The signals that end one of our processes in good order."""

import ctypes
import signal

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
JOB_SIGNALS = (signal.SIGTTIN, signal.SIGTTOU, signal.SIGTSTP)
"""Those by which a terminal suspends a process, as at Ctrl-Z."""
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def refuse_suspension() -> None:
    """For this process and those that it starts. A suspended node would drop the robot."""
    for number in JOB_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def end_with_parent(by: signal.Signals = signal.SIGHUP) -> None:
    """Should the parent be killed, no robot walks on unattended."""
    _prctl(_PR_SET_PDEATHSIG, by)


class Ending:
    """True once such a signal has come. A second one, as `ros2 launch` sends, does nothing."""

    def __init__(self) -> None:
        self._requested = False
        self.insistent = False
        """One was SIGTERM, whose sender will soon kill the process."""

    def __bool__(self) -> bool:
        return self._requested

    def request(self, number: int = 0, *_: object) -> None:
        self._requested = True
        self.insistent |= number == signal.SIGTERM

    @property
    def signal_to_forward(self) -> signal.Signals:
        """The one that tells another process as much, and no more."""
        return signal.SIGTERM if self.insistent else signal.SIGHUP

    @classmethod
    def on_signals(cls) -> "Ending":
        return cls().take_signals()

    def take_signals(self) -> "Ending":
        for number in ENDING_SIGNALS:
            signal.signal(number, self.request)
        # `simreal run` starts its nodes with these blocked, so that none is lost in start-up.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        return self
