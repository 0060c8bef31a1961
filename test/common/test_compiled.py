import os
import subprocess
import sys

import numpy as np
import pytest

from simreal_deploy.common.linear import solve_in_place

MAIN = """
from simreal_deploy.common.compiled import compiled
from law import limited

def step(value):
    return limited(value) / (value - 9.0)

if __name__ == "__main__":
    print(compiled(step, float)(10.0), compiled(step, float)(9.0))
"""
LAW = "LIMIT = {}\n\ndef limited(value):\n    return min(value, LIMIT)\n"


@pytest.mark.slow
def test_the_cache_follows_a_change_in_another_file_and_survives_a_power_cut(tmp_path):
    def run(limit):
        (tmp_path / "law.py").write_text(LAW.format(limit))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_DISABLE_JIT": "0"}
        return subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment)

    (tmp_path / "main.py").write_text(MAIN)
    assert run(3.0) == b"3.0 inf\n"
    assert run(2.0) == b"2.0 inf\n"
    cached = list(tmp_path.glob("__pycache__/*.nb[ic]"))
    assert cached
    for path in cached:
        path.write_bytes(b"")
    assert run(2.0) == b"2.0 inf\n"


def test_a_positive_definite_system_is_solved():
    root, vector = np.split(np.random.default_rng(0).normal(size=(7, 6)), [6])
    matrix = root @ root.T
    expected = np.linalg.solve(matrix, vector[0])
    solve_in_place(matrix, vector[0])
    assert vector[0] == pytest.approx(expected)


@pytest.mark.slow
def test_the_first_call_imports_nothing(tmp_path):
    """It comes in a tick, which an import would hold up for longer than a period."""
    (script := tmp_path / "first_call.py").write_text(
        "import sys, numpy\n"
        "from simreal_deploy.common.compiled import Array, compiled\n"
        "def first(records): return records[0]['a']\n"
        "records = numpy.zeros(2, [('a', float)])\n"
        "call = compiled(first, Array(1, records.dtype))\n"
        "before = set(sys.modules)\n"
        "call(records)\n"
        "assert set(sys.modules) == before, set(sys.modules) - before\n"
    )
    subprocess.run([sys.executable, script], check=True)
