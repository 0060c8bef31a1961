"""The transfer benchmark's tables must not reward a level for what it failed at."""

import importlib

import numpy as np
import pytest
from support import needs


def table(name, *levels):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(needs.ROOT / "benchmarks")
        module = importlib.import_module("transfer_table")
    return module.tables({0: {n: {name: v} for n, v in zip(module.LEVELS, levels, strict=True)}})


def test_falling_in_the_hardest_episode_gains_nothing():
    errors = [0.1] * 19 + [2.0]
    text = table("velocity", errors, errors, [*errors[:-1], np.nan])
    assert "| Policy: velocity error, m/s | 0% (0% to 0%) |" in text
    assert "| 19 of 20 (" in text


def test_a_prediction_that_blew_up_is_not_left_out():
    squares = [1e-4] * 8
    with pytest.raises(SystemExit, match="world 0, fine-tuned with delta: a prediction blew up"):
        table("joints", squares, squares, [*squares[:-1], np.nan])
