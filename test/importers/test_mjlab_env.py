import pytest
from numpy.testing import assert_allclose

from simreal_deploy import InputError

POSE = {"joint_pos": [1, 2, 3]}
ACTION = {
    "entity_name": "robot",
    "actuator_names": (".*",),
    "scale": 2.0,
    "use_default_offset": True,
}
TWIST = {"ranges": {"lin_vel_x": (-1.0, 2.0), "lin_vel_y": (0.0, 0.0), "ang_vel_z": (-1.0, 1.0)}}


def term(name, params=None, **more):
    return {"func": f"mjlab.envs.mdp.observations.{name}", "params": params or {}, **more}


def actuator(*names, kp=10.0):
    return {"target_names_expr": names, "stiffness": kp, "damping": 1.0}


@pytest.fixture
def write(run):
    def write(size=3, terms=None, outputs=3, actuators=None, metadata=None, sensors=(), **changes):
        robot = {
            "init_state": {"joint_pos": {"ri": 0.5, ".*": 0.1}},
            "articulation": {"actuators": actuators or (actuator(".*"),)},
        }
        env = {
            "decimation": 5,
            "sim": {"mujoco": {"timestep": 0.002}},
            "scene": {"entities": {"robot": robot}, "sensors": sensors},
            "observations": {"actor": {"terms": terms or {"joint_pos": term("joint_pos_rel")}}},
            "actions": {"joint_pos": ACTION},
            "commands": {"twist": TWIST},
        }
        run.yaml("params/env.yaml", env | changes)
        run.network(size, outputs, "run.onnx", metadata)
        return run

    return write


def test_a_network_without_metadata_is_described_by_the_run(write, run):
    terms = {
        "spin": term("builtin_sensor", {"sensor_name": "robot/imu_ang_vel"}, scale=0.5),
        "q": term("joint_pos_rel", {"biased": True}),
        "go": term("generated_commands", {"command_name": "twist"}),
        "phase": {"func": "src.tasks.phase", "params": {"period": 0.04, "command_name": "twist"}},
    }
    policy = write(11, terms).bring()
    seen = run.step([1, 0, 0], base_ang_vel=[2, 4, 6], **POSE)
    assert_allclose(seen, [1, 2, 3, 0.9, 1.5, 2.9, 1, 0, 0, 0, 1], atol=1e-6)
    assert_allclose(run.motors.target_pos, [2.1, 4.5, 6.1])
    assert_allclose(run.step([0.05, 0, 0])[-2:], 0)
    assert (policy.period, policy.contract.command.ranges["vx"]) == (0.01, (-1, 2))
    assert not policy.contract.guessed


def test_the_actions_offset_and_both_clips_are_kept(write, run):
    own = ACTION | {"use_default_offset": False, "offset": {"left": -1.0}, "clip": {"tail": (0, 1)}}
    write(actions={"joint_pos": own}, metadata={"observation_names": "joint_pos"})
    run.yaml("params/agent.yaml", {"clip_actions": 1.5})
    run.bring("run.onnx")
    run.step()
    assert_allclose(run.motors.target_pos, [1, 3, 1])


def test_an_action_keeps_the_models_order_and_may_leave_motors_out(write, run):
    some = ACTION | {"actuator_names": ("tail", "left"), "preserve_order": True}
    assert write(outputs=2, actions={"legs": some}).bring().contract.action_names == [
        "left",
        "tail",
    ]


def test_the_metadata_has_the_gains_of_a_models_own_actuators(write, run):
    delayed = {"base_cfg": actuator("left", kp=7.0), "delay_max_lag": 2}
    metadata = {
        "joint_names": "left,right,tail",
        "joint_stiffness": "1,20,30",
        "joint_damping": "0,2,3",
    }
    write(actuators=(delayed, {"target_names_expr": ("right", "tail")}), metadata=metadata)
    assert_allclose(run.bring().stand_command.data[3:], [[7, 20, 30], [1, 2, 3]])


def test_joints_that_only_training_had_must_be_of_no_use(write, run):
    metadata = {"joint_names": "left,finger,right,tail"}
    some = {"joint_pos": ACTION | {"actuator_names": ("left", "right", "tail")}}
    with pytest.raises(InputError, match="needs finger, for which the robot has no motor"):
        write(4, metadata=metadata, actions=some).bring()
    write(3, {"last": term("last_action")}, metadata=metadata, actions=some).bring()
    assert "does without finger" in run.assumed


def test_an_action_of_no_recorded_class_is_a_guess(write, run):
    relative = {key: value for key, value in ACTION.items() if key != "use_default_offset"}
    policy = write(actions={"arm": relative}).bring()
    run.step(**POSE)
    assert_allclose(run.motors.target_pos, [3, 6, 9])
    assert "RelativeJointPositionAction" in policy.contract.guessed


def test_a_height_scan_has_its_sensors_grid(write, run):
    sensor = {
        "name": "eye",
        "frame": {"type": "body", "name": "trunk"},
        "ray_alignment": "yaw",
        "pattern": {"size": (0.4, 0.2), "resolution": 0.2},
    }
    write(6, {"scan": term("height_scan", {"sensor_name": "eye"})}, sensors=(sensor,))
    scan = run.bring().contract.inputs["height_scan"].simulate.height_scan
    assert (scan.shape, scan.offset) == ((3, 2), 0)


def test_the_settings_of_another_run_are_refused(write):
    metadata = {"joint_names": "left,right,tail", "action_scale": "0.5"}
    with pytest.raises(InputError, match=r"env\.yaml: disagrees .*left has scale 2 against 0\.5"):
        write(metadata=metadata).bring()


def test_a_flag_gives_a_forks_listed_order(write):
    some = ACTION | {"actuator_names": ("tail", "right", "left"), "preserve_order": True}
    contract = write(actions={"legs": some}).bring(action_order="listed").contract
    assert contract.action_names == ["tail", "right", "left"]


def test_the_metadata_alone_is_a_guess_where_the_settings_cannot_be_read(write):
    metadata = {
        "joint_names": "left,right,tail",
        "joint_stiffness": "10,10,10",
        "joint_damping": "1",
        "default_joint_pos": "0",
        "observation_names": "joint_pos",
        "action_scale": "2",
    }
    policy = write(actions={"joint_pos": {"mode": 1}}, metadata=metadata).bring()
    assert "without the env.yaml (actions.joint_pos.actuator_names" in policy.contract.guessed
