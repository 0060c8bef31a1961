import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper
from support.bundles import write_graph

from simreal_deploy import InputError

DEPLOY = {
    "joint_ids_map": [2, 0, 1],  # left, right, tail
    "step_dt": 0.1,
    "stiffness": [10, 20, 30],
    "damping": [1, 2, 3],
    "default_joint_pos": [0, 0, 0],
    "commands": {},
    "actions": {"JointPositionAction": {}},
    "observations": {"motion_command": {"params": {}, "scale": [1, 1, 1, 2, 2, 2]}},
}
STATE = {"policy_dir": "config/dance/", "motion_file": "config/dance/params/a.csv", "fps": 5}


@pytest.fixture
def dance(run):
    """At row k, the vendor's motors are at k, 10 k and 100 k."""
    run.yaml("config/dance/params/deploy.yaml", DEPLOY)
    run.network(6, name="config/dance/exported/policy.onnx")
    rows = [f"0,0,1,0,0,0,1,{k},{10 * k},{100 * k}" for k in range(5)]
    run.path("config/dance/params/a.csv").write_text("\n".join(rows))
    return run


def test_the_controllers_config_gives_the_motions_rate_and_times(dance):
    other = {"policy_dir": "config/jump", "motion_file": "b.csv", "fps": 60}
    states = {"Passive": {}, "Jump": other, "Dance": STATE | {"time_start": 0.1, "time_end": 0.3}}
    dance.yaml("config/config.yaml", {"FSM": states})
    policy = dance.bring("config/dance", anchor="trunk")
    assert_allclose(dance.step(), [50, 0.5, 5, 1000, 10, 100])
    assert policy.motion.ticks == 3
    assert (dance.bundle / "motion.csv").is_file()
    assert "motion.csv" in policy.contract.sha256


@pytest.mark.parametrize(
    ("written", "chord"),
    [
        ("LT(2s) + down.on_pressed", "l2+down"),
        ("RB + Y.on_pressed", "r1+y"),
        ("RB + B.on_pressed", None),
        ("LB + A.on_pressed", None),
    ],
)
def test_its_chord_is_kept_unless_that_would_stop_the_robot_here(dance, written, chord):
    walk = {"transitions": {"Jump": "RB + up.on_pressed", "Dance": written}}
    dance.yaml("config/config.yaml", {"FSM": {"Walk": walk, "Dance": STATE}})
    assert dance.bring("config/dance", anchor="trunk").contract.chord == chord
    assert (f"its chord, {written}," in str(dance.assumed)) == (chord is None)


def test_without_that_config_flags_stand_in(dance):
    with pytest.raises(InputError, match=r"a\.csv: .*--motion-fps"):
        dance.bring()
    with pytest.raises(InputError, match="--anchor: unknown body 'torso_link'"):
        dance.bring(motion_fps=10)
    policy = dance.bring(motion_fps=10, motion_start=0.2, at_end="stop", anchor="trunk")
    assert_allclose(dance.step()[:3], [200, 2, 20])
    assert policy.contract.motion.at_end == "stop"
    assert "the motion is a.csv (--motion)" in dance.assumed


def test_an_npz_file_is_in_the_policys_order(dance):
    path = dance.path("elsewhere/b.npz")
    bodies = {"body_pos_w": np.zeros((1, 1, 3)), "body_quat_w": [[[1.0, 0, 0, 0]]]}
    np.savez(path, fps=[10.0], joint_pos=[[1.0, 2, 3]], joint_vel=[[4.0, 5, 6]], **bodies)
    dance.bring(motion=path, anchor="trunk")
    assert_allclose(dance.step(), [1, 2, 3, 8, 10, 12])


def test_a_missing_motion_is_asked_for(dance):
    dance.path("config/dance/params/a.csv").unlink()
    dance.yaml("config/config.yaml", {"FSM": {"Dance": STATE}})
    with pytest.raises(InputError, match=r"deploy\.yaml: the motion .*a\.csv .*--motion"):
        dance.bring()


@pytest.fixture
def tracker(run):
    """BeyondMimic's graph, with three frames, of which the last leans by 1 rad."""
    quats = np.tile([1.0, 0, 0, 0], (3, 2, 1))
    quats[2, 1] = [math.cos(0.5), math.sin(0.5), 0, 0]
    positions = np.outer([1.0, 2, 3], np.ones(3))
    tables = {"joint_pos": positions, "joint_vel": -positions}
    tables |= {"body_pos_w": np.zeros((3, 2, 3)), "body_quat_w": quats}
    nodes = [
        helper.make_node("MatMul", ["obs", "weights"], ["actions"]),
        helper.make_node("Cast", ["time_step"], ["steps"], to=TensorProto.INT64),
        helper.make_node("Reshape", ["steps", "one"], ["frame"]),
        *(helper.make_node("Gather", [f"all_{name}", "frame"], [name]) for name in tables),
    ]
    constants = {f"all_{name}": table for name, table in tables.items()}
    constants |= {"weights": np.zeros((18, 3)), "one": np.array([1])}
    outputs = {"actions": 3} | {name: [1, *table.shape[1:]] for name, table in tables.items()}
    metadata = {
        "joint_names": "left,right,tail",
        "joint_stiffness": "10,10,10",
        "joint_damping": "1,1,1",
        "default_joint_pos": "0,0,0",
        "command_names": "motion",
        "observation_names": "command,motion_anchor_ori_b",
        "observation_history_lengths": "2.000,1.000",
        "action_scale": "1",
        "anchor_body_name": "chest",
        "body_names": "pelvis,chest",
    }
    inputs = {"obs": 18, "time_step": 1}
    write_graph(run.path("a.onnx"), nodes, inputs, outputs, constants, metadata)
    return run


def test_a_motion_in_the_graph_keeps_a_history_of_whole_commands(tracker):
    policy = tracker.bring(anchor="trunk")
    tracker.step()
    assert_allclose(tracker.step(), [*np.repeat([1, -1, 2, -2], 3), 1, 0, 0, 1, 0, 0], atol=1e-6)
    assert policy.motion.ticks == 3


@pytest.mark.parametrize(("flags", "limit"), [({}, 1.7), ({"max_tilt": 1.2}, 1.2)])
def test_a_motion_that_leans_widens_the_tilt_limit(tracker, flags, limit):
    assert tracker.bring(anchor="trunk", **flags).contract.guard.max_tilt == limit
    assert ("--max-tilt" in tracker.assumed) == (not flags)


def test_a_files_own_joint_names_beat_the_frameworks_order(dance):
    dance.path("config/dance/params/a.csv").write_text(
        "x,y,z,a,b,c,w,tail,left,right\n0,0,1,0,0,0,1,1,2,3"
    )
    dance.bring(motion_fps=10, anchor="trunk")
    assert_allclose(dance.step()[:3], [2, 3, 1])


def test_a_motion_that_is_upside_down_does_not_switch_off_fall_detection(dance):
    dance.path("config/dance/params/a.csv").write_text("0,0,1,1,0,0,0,0,0,0")
    with pytest.raises(InputError, match=r"a\.csv: tilts 3.14 rad.*--max-tilt"):
        dance.bring(motion_fps=10, anchor="trunk")
