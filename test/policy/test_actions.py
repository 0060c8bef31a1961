import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import Policy, RobotState

JOINTS = [
    {"name": "shoulder", "default": 0.5, "kp": 20, "kd": 1},
    {"name": "elbow", "default": -0.5, "kp": 30, "kd": 2},
]


@pytest.fixture
def run(tmp_path, arm):
    """Ticks of a network that always gives `output`, with the arm at (1, 2)."""

    def run(action, output=(1, -2), ticks=1, terms=("last_action",), **contract):
        contract = {"joints": JOINTS, "action": action, **contract}
        weights = [[0.0] * len(output)] * len(output)
        policy = Policy.load(
            write_bundle(tmp_path / "b", arm, terms, weights, output, **contract), arm
        )
        state = RobotState.zeros(arm)
        state.joint_pos = [1, 2]
        for _ in range(3):
            policy.step(state)
        policy.reset()
        return policy, [policy.step(state) for _ in range(ticks)]

    return run


@pytest.mark.parametrize(
    ("group", "wanted"),
    [
        ({"scale": 0.25}, [[0.75, -1], [0.75, -1]]),
        ({"offset": [0, 1]}, [[1, -1], [1, -1]]),
        ({"clip": [-2, 1]}, [[1, -2], [1, -2]]),
        ({"scale": 100}, [[100.5, -200.5], [100.5, -200.5]]),
        ({"joints": ["elbow", "shoulder"]}, [[-1.5, 0.5], [-1.5, 0.5]]),
        ({"rate_limit": 5}, [[0.6, -0.6], [0.7, -0.7]]),
        ({"type": "relative", "scale": 0.1}, [[1.1, 1.8], [1.1, 1.8]]),
        ({"type": "incremental", "scale": 0.1}, [[0.6, -0.7], [0.7, -0.9]]),
    ],
)
def test_position_targets_of_two_ticks(run, group, wanted):
    _, commands = run({"groups": [group]}, ticks=2)
    assert_allclose([command.target_pos for command in commands], wanted)


def test_velocity_and_torque_groups(run):
    groups = [
        {"type": "velocity", "joints": ["elbow"], "scale": 5},
        {"type": "torque", "joints": ["shoulder"]},
    ]
    _, (command,) = run({"groups": groups})
    assert_allclose(command.data, [[0.5, -0.5], [0, 5], [-2, 0], [20, 30], [1, 2]])


@pytest.mark.parametrize(("previous", "second"), [("filtered", 0.4375), ("action", 1.0)])
def test_a_filter_starts_from_zero(run, previous, second):
    action = {"filter": {"weight": 0.25, "previous": previous}, "groups": [{"offset": 0}]}
    _, commands = run(action, ticks=2)
    assert_allclose([command.target_pos[0] for command in commands], [0.25, second])


@pytest.mark.parametrize(("unclipped", "wanted"), [(False, [1, -1]), (True, [1, -2])])
def test_the_last_action_is_seen_clipped_unless_asked(run, unclipped, wanted):
    terms = [{"term": "last_action", "unclipped": unclipped}]
    policy, commands = run({"clip": [-1, 1], "groups": [{}]}, ticks=2, terms=terms)
    assert_allclose(policy.observation, wanted)
    assert_allclose(policy.action, [1, -2])
    assert_allclose(commands[1].target_pos, [1.5, -1.5])


def test_a_held_joint_stays_at_its_default_with_its_gains(run):
    _, (command,) = run({"groups": [{}]}, [1], joints=JOINTS[1:], held_joints=JOINTS[:1])
    assert_allclose(command.data, [[0.5, 0.5], [0, 0], [0, 0], [20, 30], [1, 2]])
