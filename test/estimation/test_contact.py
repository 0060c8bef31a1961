import pytest

from simreal_deploy.estimation.contact import REBOUND_GAIN, StancePhase


@pytest.mark.parametrize(
    ("speed", "counts"), [(0.02, True), (-0.05, True), (-0.2, False), (2, False)]
)
def test_a_foot_that_moves_further_than_it_can_yield_does_not_teach_the_rebound(speed, counts):
    stance = StancePhase()
    stance.update(0.0, speed, 0.01)
    for _ in range(40):
        stance.update(1.0, speed, 0.01)
    assert stance.update(0.0, speed, 0.01) == pytest.approx(-REBOUND_GAIN * speed * 0.4 * counts)
