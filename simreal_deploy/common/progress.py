"""How long work reports how far it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, fraction: float, doing: str = "", /) -> None:
        """Is told the fraction of the work that is done, from 0 to 1, and perhaps its stage."""


def no_progress(fraction: float, doing: str = "", /) -> None:
    """Reports to nobody."""


def part_of(whole: Progress, start: float, end: float, stage: str = "") -> Progress:
    """For a step that takes the whole work from the fraction `start` to `end`."""

    def report(fraction: float, doing: str = "", /) -> None:
        done = start + fraction * (end - start)
        # Readers name no stage, so a user's callback for them needs only the one argument.
        if doing or stage:
            whole(done, doing or stage)
        else:
            whole(done)

    return report
