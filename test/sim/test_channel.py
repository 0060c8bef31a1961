import numpy as np
import pytest
from support.worlds import WHEEL, plant_in, run

from simreal_deploy.sim.channel import Channel


def test_a_command_acts_after_its_delay(tmp_path):
    log = run(plant_in(tmp_path, WHEEL, command_delay=0.01), 0.02, torque=1)
    assert log.joint_torque[:, 0].tolist() == [0] * 5 + [1] * 5


def test_a_state_is_reported_after_its_delay(tmp_path):
    prompt, late = (
        run(plant_in(tmp_path, WHEEL, state_delay=d), 0.1, torque=1) for d in (0, 0.006)
    )
    assert np.array_equal(late.data[3:], prompt.data[:-3])


def ages(tmp_path, **world):
    """At each tick, how many ticks old the message in force is."""
    channel = Channel("command", plant_in(tmp_path, WHEEL, **world).draw, 0.002, 1, 1)
    channel.reset(np.arange(1), [7], np.zeros(1))
    found = []
    for tick in range(5000):
        channel.send(np.array([[tick]]))
        found.append(tick - channel.held[0, 0])
    return np.array(found[20:])


def test_a_lost_message_leaves_the_last_in_force(tmp_path):
    found = ages(tmp_path, command_loss=0.3)
    assert [(found == age).mean() for age in (0, 1, 2)] == pytest.approx(
        [0.7, 0.21, 0.063], abs=0.02
    )


def test_jitter_never_brings_an_older_message_back(tmp_path):
    found = ages(tmp_path, command_delay=0.004, command_jitter=0.008)
    assert (found.min(), found.max(), np.diff(found).max()) == (2, 6, 1)
    assert (found == 2).mean() == pytest.approx(1 / 8, abs=0.02)


def test_reports_keep_coming_while_a_long_delay_fills(tmp_path):
    plant = plant_in(tmp_path, WHEEL, state_delay=0.1)
    for _ in range(60):
        plant.step()
        assert plant.read(plant.exact.copy()).all()
