import os
import socket
import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, sys
from simreal_deploy.common.streams import unblocked_output

with unblocked_output():
    for _ in range(3000):
        print("x" * 999)
        print("x" * 999, file=sys.stderr)
    ctypes.CDLL(None).write(2, b"from C", 6)
"""
ENDS = {
    "pipe": os.pipe,
    "terminal": os.openpty,
    "socket": lambda: [each.detach() for each in socket.socketpair()],
}


@pytest.mark.parametrize("reader", ["stalled", "gone"])
@pytest.mark.parametrize("kind", ENDS)
def test_output_that_nobody_takes_neither_blocks_nor_raises(kind, reader):
    ours, theirs = ENDS[kind]()
    with open(ours, "rb", 0) as reading, open(theirs, "wb", 0) as writing:  # noqa: PTH123
        process = subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=writing, stderr=writing)
        try:
            assert reading.read(3) == b"xxx"
            if reader == "gone":
                reading.close()
            assert process.wait(30) == 0
        finally:
            process.kill()
        assert os.get_blocking(theirs)
