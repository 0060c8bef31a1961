"""The signals that end one of our processes in good order."""

import signal

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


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

    @classmethod
    def on_signals(cls) -> "Ending":
        ending = cls()
        for number in ENDING_SIGNALS:
            signal.signal(number, ending.request)
        # `simreal run` starts its nodes with these blocked, so that none is lost in start-up.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        return ending
