import numpy as np
import pytest

from simreal_deploy.pages.curves import MOST_POINTS, Curves, Thinner

TIME = np.arange(300_000) / 500


def thinned(values, marks=(), piece=7001):
    thinner = Thinner()
    for start in range(0, len(TIME), piece):
        time = TIME[start : start + piece]
        thinner.add(time, values[start : start + piece], [m for m in marks if m in time])
    return thinner.finish()


def test_a_short_signal_keeps_every_sample():
    curves = Curves.of(np.array([2.0, 0.0, 1.0]), np.array([5.0, 3.0, np.inf]))
    assert curves.step == 0
    np.testing.assert_array_equal(curves.time, [0, 1, 2])
    np.testing.assert_array_equal(curves.low[:, 0], [3, np.nan, 5])


def test_an_empty_signal_has_no_points():
    assert Curves.of(np.zeros(0), np.zeros((0, 2))).peak().tolist() == [0, 0]


@pytest.mark.parametrize("row", [0, 7000, 7001, 47_499, 47_501, 50_501, 297_498, 299_999])
def test_a_spike_of_one_sample_survives(row):
    values = np.zeros((len(TIME), 2))
    values[row] = (9, -9)
    values[row - 1] = np.nan
    curves = thinned(values, [100.0])
    assert len(curves.time) < MOST_POINTS + 6000
    assert (np.diff(curves.time) >= 0).all()
    assert (np.nanmax(curves.high[:, 0]), np.nanmin(curves.low[:, 1])) == (9, -9)
    assert abs(curves.time[np.nanargmax(curves.high[:, 0])] - TIME[row]) <= curves.step


@pytest.mark.parametrize("piece", [997, 300_000])
def test_the_seconds_around_each_mark_and_the_last_are_at_full_rate(piece):
    curves = thinned(np.arange(len(TIME)), [100.0, 102.0], piece)
    for start, end in ((95.01, 103), (595.01, 600)):
        rows = (curves.time > start) & (curves.time < end)
        wanted = np.flatnonzero((start < TIME) & (end > TIME))
        np.testing.assert_array_equal(curves.low[rows, 0], wanted)
        np.testing.assert_array_equal(curves.high[rows, 0], wanted)


def test_of_very_many_marks_the_first_and_the_last_keep_full_rate():
    marks = np.arange(10.0, 500, 10)
    time = thinned(np.zeros(len(TIME)), marks).time
    full = [((time > mark - 4) & (time < mark)).sum() > 1900 for mark in marks]
    assert full == [True] * 10 + [False] * 29 + [True] * 10
