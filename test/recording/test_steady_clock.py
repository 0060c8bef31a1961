import pytest

from simreal_deploy.recording.steady_clock import SteadyClock

MS = 10**6
TODAY = 1_800_000_000_000 * MS


@pytest.mark.parametrize("step", [3_600_000, 500, 0, -500, -3_600_000])
def test_timestamps_from_either_side_of_a_step_keep_their_spacing(step):
    now = 0  # ms

    def wall(moment):
        return TODAY + MS * (moment + step * (moment >= 1010))

    clock = SteadyClock(lambda: wall(now), lambda: MS * now)
    assert clock.convert(wall(-5000)) == TODAY - 5000 * MS  # a latched message
    for now in range(20, 3000, 20):
        for moment in (now - 19, now - 5):
            assert clock.convert(wall(moment)) == TODAY + MS * moment
    if abs(step) > 2000:  # from a host whose clock has not stepped
        assert clock.convert(TODAY + MS * now) == TODAY + MS * now
