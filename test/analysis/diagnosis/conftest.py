import functools

import pytest
from support.planted import record_run

from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources

PAIRS = {"go2": ("go2_walk", "go2"), "arm": ("so101_reach", "so101")}


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Gives a bag of two seconds in `realistic`, and what was planted in it."""
    subject = functools.cache(lambda robot: PolicyUnderTest(Sources(*PAIRS[robot])))

    @functools.cache
    def record(robot, kind, joint=None):
        bag = tmp_path_factory.mktemp(kind) / "bag"
        return bag, record_run(bag, subject(robot), kind, 1002, 2.0, joint)

    return record
