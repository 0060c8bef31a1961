import numpy as np
import pytest

from simreal_deploy import InputError

TWIST = {"kind": "twist"}


def test_commands_are_drawn_from_the_bundles_ranges_and_that_is_said(plan, walker):
    made = plan(walker, bundle={"command": {"kind": "twist", "ranges": {"vx": [1, 2]}}})
    drawn = made.commands.of(0, range(200))
    assert drawn.min(axis=0) == pytest.approx([1, -0.25, -0.5], abs=0.05)
    assert drawn.max(axis=0) == pytest.approx([2, 0.25, 0.5], abs=0.05)
    assert "from the bundle's ranges: vx 1 to 2" in made.notes[-2]
    assert "no command.ranges, episodes draw vy -0.25 to 0.25, wz" in made.notes[-1]


def test_a_command_is_kept_in_range_as_the_node_keeps_it(plan, walker):
    bundle = {"command": {"kind": "twist", "ranges": {"vx": [-1, 1]}}}
    made = plan(walker, bundle=bundle, command="3,0,0")
    assert made.commands.of(0, range(2)).tolist() == [[1, 0, 0]] * 2
    assert "the command is 1,0,0" in made.notes[-1]


def test_it_is_said_that_the_base_velocity_is_the_true_one(plan, walker):
    made = plan(walker, bundle={"terms": ["base_lin_vel"], "command": TWIST}, command="0,0,0")
    assert any("reads the true base velocity" in note for note in made.notes)


def test_some_columns_are_given_and_others_drawn(plan, arm):
    ranges = {axis: [1, 2] for axis in "xyz"}
    made = plan(
        arm, bundle={"command": {"kind": "pose", "ranges": ranges}}, command="_,_,1.5,0,1,0,0"
    )
    first, second = made.commands.of(0, range(2)).tolist()
    assert first[2:] == second[2:] == [1.5, 0, 1, 0, 0]
    assert first[:2] != second[:2]
    assert made.commands.notes == [
        "commands are drawn from the bundle's ranges: x 1 to 2, y 1 to 2"
    ]


def test_goals_need_ranges(plan, arm):
    with pytest.raises(InputError, match=r"policy\.yaml: command\.ranges: .*--command"):
        plan(arm, bundle={"command": {"kind": "pose"}})


def test_an_end_effector_is_named_or_said_to_be_missing(plan, arm):
    settings = {"bundle": {"command": {"kind": "pose"}}, "command": "0,0,0,1,0,0,0"}
    assert "give --end-effector" in plan(arm, **settings).notes[-1]
    with pytest.raises(InputError, match=r"--end-effector: unknown body 'hand'.*lower"):
        plan(arm, end_effector="hand", **settings)


@pytest.mark.parametrize(
    ("episodes", "workers", "sizes"),
    [(3, 4, [3]), (100, 1, [100]), (101, 2, [50, 51]), (300, 2, [75] * 4)],
)
def test_episodes_are_shared_out_evenly(plan, arm, episodes, workers, sizes):
    jobs = plan(arm, episodes=episodes).jobs(workers)
    assert [len(job.episodes) for job in jobs] == sizes
    assert np.concatenate([job.episodes for job in jobs]).tolist() == list(range(episodes))
