"""Picks a person's keystrokes out of all that a terminal sends."""

import math
import re

STOP_KEY = " "
FADE_KEY = "0"
ZERO_KEY = "x"
PASTED = "pasted"
"""In place of keys that were not typed one by one."""
PRESENT = "present"
"""The terminal has answered a request for its status."""

QUIET = 0.03  # s around a keystroke; pasted characters follow each other faster, even at 1200 baud
REPEAT = 0.15  # s between the strokes that a held key counts as
UNFINISHED = 1.0  # s for which the rest of an escape sequence, or of a paste, is waited for
MAX_PENDING = 4096  # bytes
_ANSWER = b"\x1b[0n"
_PASTE_BEGIN = b"\x1b[200~"
_PASTE_END = b"\x1b[201~"
_SEQUENCE = re.compile(
    rb"""\x1b (?: \[M[^\x1b]{3}                       # a mouse report
                | \[\[?[\x20-\x3f]*[\x40-\x5a\x5c-\x7e]  # arrows, function keys, reports
                | O[0-9;]*[^\x1b0-9;]                 # the same in application mode
                | [\]P_^X].*?(?:\x07|\x1b\\)          # a string
                | [^\[\]OP_^X\x1b]                    # Alt and a key
                | (?=\x1b) )""",
    re.VERBOSE | re.DOTALL,
)


class Keystrokes:
    """A key counts if it comes alone or only repeats. The stop key counts wherever it is."""

    def __init__(self) -> None:
        self._pending = b""
        self._fed = -math.inf
        self._burst: set[int] = set()
        self._began = self._typed = -math.inf
        self._last = ""
        self._pasting = self._pasted = False

    def feed(self, now: float, data: bytes = b"") -> list[str]:
        """Call it without data too: a key is given once the quiet after it has passed."""
        keys = [STOP_KEY] if STOP_KEY.encode() in data else []
        if data:
            self._fed = now
            keys += self._split(now, self._pending + data)
        elif now - self._fed > UNFINISHED:
            self._pending = b""
            self._pasting = False
        # Quiet is only known from a read that found nothing: a busy reader sees gaps in a paste.
        quiet = not data and now - self._typed >= QUIET
        held = len(self._burst) == 1 and self._typed - self._began >= REPEAT
        return keys + self._end_burst() if self._burst and (quiet or held) else keys

    def _end_burst(self) -> list[str]:
        burst = self._burst
        pasted = self._pasted
        self._burst = set()
        self._pasted = False
        if len(burst) == 1 and not pasted:
            return [] if self._last == STOP_KEY else [self._last]
        # A key that slows the robot counts even amid others, as in a panic.
        slowing = [key for key in (ZERO_KEY, FADE_KEY) if ord(key) in burst and not pasted]
        if pasted or self._last not in (STOP_KEY, *slowing):
            return [*slowing, PASTED]
        return slowing

    def _split(self, now: float, data: bytes) -> list[str]:
        keys = []
        place = 0
        while place < len(data):
            if data[place] != 0x1B:
                self._began = self._began if self._burst else now
                self._last = chr(data[place])
                self._burst.add(data[place])
                self._pasted |= self._pasting
                self._typed = now
                place += 1
            elif data[place + 1 : place + 2] in (FADE_KEY.encode(), ZERO_KEY.encode()):
                place += 1  # more likely Escape and then that key, than Alt with it
            elif sequence := _SEQUENCE.match(data, place):
                place = sequence.end()
                if sequence[0] == _ANSWER:
                    keys.append(PRESENT)
                elif sequence[0] in (_PASTE_BEGIN, _PASTE_END):
                    self._pasting = sequence[0] == _PASTE_BEGIN
            elif (later := data.find(b"\x1b", place + 1)) > 0 and data[later + 1 :] not in b"\\":
                place = later  # it was cut short, and must not swallow the next
            else:
                break
        self._pending = data[place : place + MAX_PENDING]
        return keys
