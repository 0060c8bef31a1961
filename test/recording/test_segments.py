from pathlib import Path

import numpy as np
import pytest

from simreal_deploy.recording.segments import (
    Holdout,
    Segment,
    split_at_gaps,
    train_validation_split,
)


def test_a_gap_a_step_back_an_unusable_sample_and_a_new_label_each_end_a_segment():
    time = np.array([0.0, 0.01, 5.0, 5.01, 0.0, 0.01, 0.02, 0.03, 0.04, 0.05])
    rows = np.arange(10)
    found = split_at_gaps(time, rows != 6, labels=rows // 9)
    assert found == [slice(0, 2), slice(2, 4), slice(4, 6), slice(7, 9), slice(9, 10)]


def test_an_empty_log_has_no_segment():
    assert split_at_gaps(np.zeros(0)) == []


def test_parts_keep_their_rows_in_the_log():
    segment = Segment.of_signals(Path(), np.arange(9.0), {}, first_row=10)
    parts = segment.divide(3)
    assert [part.rows for part in parts] == [slice(10, 13), slice(13, 16), slice(16, 19)]
    assert parts[1].time.tolist() == [3, 4, 5]


@pytest.mark.parametrize(("holdout", "held"), [(Holdout.PERIODIC, [2, 6]), (Holdout.LAST, [6, 7])])
def test_a_fixed_split(holdout, held):
    split = train_validation_split(8, 4, holdout)
    assert split.validation.tolist() == held
    assert sorted([*split.training, *split.validation]) == list(range(8))


def test_a_random_split_takes_one_of_each_block_and_follows_its_seed():
    first, again, other = (train_validation_split(40, 4, seed=s).validation for s in (0, 0, 1))
    assert (first // 4).tolist() == list(range(10))
    assert first.tolist() == again.tolist() != other.tolist()
