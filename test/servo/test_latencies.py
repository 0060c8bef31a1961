import numpy as np
import pytest

from simreal_deploy.servo.latencies import Latencies


def test_quantiles_are_those_of_the_samples():
    latencies = Latencies()
    samples = np.random.default_rng(0).lognormal(-7, 1, 20_000)
    assert latencies.quantiles() == {}
    for sample in [*samples, 0.0, 1e3]:
        latencies.add(sample)
    expected = np.quantile(samples, [0.5, 0.99, 0.999])
    assert list(latencies.quantiles().values()) == pytest.approx(expected, rel=0.05)
