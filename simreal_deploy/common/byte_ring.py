"""A ring of bytes in shared memory: one process writes and never waits, and others read.

A position counts all bytes ever written. The memory is a file without a name, and is never mapped:
a process that locks its pages does not lock these, and pays no page fault for them.
"""

import os
import struct

_HEAD = struct.Struct("=Q")  # the position up to which the writer has begun to write


def _spans(position: int, size: int, capacity: int) -> list[tuple[int, int]]:
    """The offset in the file and the length of each piece."""
    start = position % capacity
    first = min(size, capacity - start)
    return [(_HEAD.size + start, first), (_HEAD.size, size - first)]


class RingWriter:
    def __init__(self, capacity: int) -> None:
        self.descriptor = os.memfd_create("simreal")
        os.ftruncate(self.descriptor, _HEAD.size + capacity)
        self._capacity = capacity
        self._position = 0

    def write(self, data: memoryview) -> int:
        """Gives its position. `data` is bytes, and no more than the ring holds."""
        position = self._position
        self._position += len(data)
        os.pwrite(self.descriptor, _HEAD.pack(self._position), 0)
        for offset, length in _spans(position, len(data), self._capacity):
            os.pwrite(self.descriptor, data[:length], offset)
            data = data[length:]
        return position


class RingReader:
    def __init__(self, descriptor: int) -> None:
        """The descriptor stays the caller's."""
        self._descriptor = descriptor
        self._capacity = os.fstat(descriptor).st_size - _HEAD.size

    def holds(self, position: int) -> bool:
        (written,) = _HEAD.unpack(os.pread(self._descriptor, _HEAD.size, 0))
        return bool(written <= position + self._capacity)

    def read(self, position: int, size: int) -> bytes | None:
        """None if it has been overwritten, before or during the copy."""
        if not self.holds(position):
            return None
        spans = _spans(position, size, self._capacity)
        pieces = [os.pread(self._descriptor, length, offset) for offset, length in spans if length]
        return b"".join(pieces) if self.holds(position) else None
