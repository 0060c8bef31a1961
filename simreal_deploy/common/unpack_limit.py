"""How far a compressed file may expand."""

from simreal_deploy.common.errors import InputError

ALWAYS_ALLOWED = 128 << 20  # bytes
MAX_RATIO = 200  # measurements shrink by 2 to 20 times, and constant data by 1000 or more


class UnpackLimit:
    """Counts the bytes that one reading of a file unpacks."""

    def __init__(self, stored: int, remedy: str) -> None:
        """`stored` is the file's size. `remedy` says how to get within the limit."""
        self.left = self._most = max(ALWAYS_ALLOWED, MAX_RATIO * stored)
        self._remedy = remedy

    def spend(self, size: int, field: str = "") -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(
                f"expands to over {self._most >> 20} MiB, and the limit is {MAX_RATIO} times a "
                f"file's size or {ALWAYS_ALLOWED >> 20} MiB; {self._remedy}",
                field=field,
            )
