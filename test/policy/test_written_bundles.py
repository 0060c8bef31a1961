"""Public policies that no importer knows, expressed as their users would write them."""

import shutil

import mujoco
import numpy as np
import pytest
import yaml
from support.bundles import write_bundle
from support.cases import Case

from simreal_deploy import Policy, RobotState
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.analysis.rehearsal import Rehearsal
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.importers.joint_order import isaac_lab_order
from simreal_deploy.policy.columns import spread
from simreal_deploy.traces.trace import Trace

ANCHOR_PLUGIN = """
import numpy as np
from simreal_deploy import CustomTerm

class Offset(CustomTerm):
    name, size, inputs = "anchor_offset", 3, {"anchor_pos": 3, "anchor_quat": 4}

    def __init__(self, file, body):
        with np.load(file) as motion:
            row = list(motion["body_names"]).index(body)
            self.places, self.first = motion["body_pos_w"][:, row], motion["body_quat_w"][0, row]

    def reset(self):
        self.tick = 0

    def __call__(self, state, command, last_action):
        from scipy.spatial.transform import Rotation
        own, first = Rotation.from_quat(np.roll([state.inputs["anchor_quat"], self.first], -1, 1))
        if self.tick == 0:
            self.yaw = Rotation.from_euler("z", own.as_euler("ZYX")[0] - first.as_euler("ZYX")[0])
            self.origin = state.inputs["anchor_pos"].copy()
        wanted = self.origin + self.yaw.apply(self.places[self.tick] - self.places[0])
        self.tick += 1
        return own.inv().apply(wanted - state.inputs["anchor_pos"])
"""


def written(case, folder, names, pose, terms, files=(), plugins=(), **contract):
    """The gains are the trace's. Joints that are not among `names` are held at zero."""
    folder.mkdir()
    shutil.copyfile(case.onnx, folder / "policy.onnx")
    for file in files:
        shutil.copyfile(file, folder / file.name)
    rows = zip(*(case.trace[key].tolist() for key in ("joint_names", "kp", "kd")), strict=True)
    joints = {name: {"name": name, "kp": kp, "kd": kd} for name, kp, kd in rows}
    driven = [
        joints.pop(name) | {"default": float(at)} for name, at in zip(names, pose, strict=True)
    ]
    write_bundle(
        folder, case.robot, terms, joints=driven, held_joints=[*joints.values()], **contract
    )
    return Policy.load(folder, case.robot, plugins=plugins)


@pytest.mark.slow
def test_the_duck_matches_its_trace_and_walks_on_simulated_contacts(tmp_path):
    case = Case("open_duck_mini_v2")
    pose = yaml.safe_load((case.folder / "case.yaml").read_text())["initial"]["joint_pos"]
    names = [name for name in case.robot.joint_names if "antenna" not in name]
    terms = [
        "base_ang_vel",
        {"term": "base_lin_acc", "offset": {"x": 1.3}},
        "command",
        "joint_pos_rel",
        {"term": "joint_vel", "scale": 0.05},
        *({"term": "last_action", "lag": lag} for lag in range(3)),
        "last_target",
        {"term": "input", "name": "foot_contact", "size": 2},
        {"term": "clock", "period": 0.54, "start": 1, "waves": ["cos", "sin"]},
    ]
    policy = written(
        *(case, tmp_path / "b", names, [pose[name] for name in names], terms),
        command={"kind": "twist", "extra": ["neck_pitch", "head_pitch", "head_yaw", "head_roll"]},
        action={"groups": [{"scale": 0.25, "rate_limit": 5.24}]},
        inputs={"foot_contact": {"simulate": {"contacts": ["foot_assembly", "foot_assembly_2"]}}},
    )
    assert case.worst_error(policy) < 1e-3
    assert [
        each.level for each in diagnose(policy, Trace.read(case.folder / "trace.npz", case.robot))
    ] == ["ok"]
    findings = Rehearsal(policy, np.array([0.15, 0, 0, 0, 0, 0, 0])).run(5)
    assert {each.kind for each in findings if each.level == "ok"} == {
        "rehearsal",
        "tracking",
        "stand",
        "stop",
    }


def jump(case, folder, anchor_term, plugins=()):
    env = read_yaml(case.source / "params/env.yaml", export=True)
    names = case.robot.joint_names
    motion = next(case.source.glob("motions/*.npz"))
    theirs = isaac_lab_order(case.robot)
    terms = [
        *({"term": f"motion_joint_{part}", "joints": theirs} for part in ("pos", "vel")),
        *(anchor_term, "motion_anchor_ori", "base_lin_vel", "base_ang_vel", "joint_pos_rel"),
        *({"term": "joint_vel", "scale": 0.05}, "last_action"),
    ]
    pose = spread(env["scene"]["robot"]["init_state"]["joint_pos"], names, 0.0, "pose")
    return written(
        *(case, folder, names, pose, terms, [motion], plugins),
        rate=15,
        motion={"file": motion.name, "fps": 15, "anchor": "torso_link"},
        action={"groups": [{"scale": env["actions"]["joint_pos"]["scale"]}]},
    )


def test_the_jump_matches_its_trace_with_a_users_term(tmp_path):
    case = Case("isaaclab_g1_jump")
    (tmp_path / "terms.py").write_text(ANCHOR_PLUGIN)
    params = {"file": str(next(case.source.glob("motions/*.npz"))), "body": "torso_link"}
    term = {"term": "custom", "name": "anchor_offset", "params": params}
    assert case.worst_error(jump(case, tmp_path / "b", term, [tmp_path / "terms.py"])) < 1e-3


def test_the_jump_matches_its_trace_from_odometry(tmp_path):
    case = Case("isaaclab_g1_jump")
    policy = jump(case, tmp_path / "b", "motion_anchor_pos")
    trace = Trace.read(case.folder / "trace.npz", case.robot)
    model = case.robot.source.model
    places = []
    data = mujoco.MjData(model)
    for tick, torso in enumerate(trace.inputs["anchor_pos"]):
        data.qpos[3:] = [*trace.signals["base_quat"][tick], *trace.signals["joint_pos"][tick]]
        mujoco.mj_kinematics(model, data)
        places.append(
            torso - data.body("torso_link").xpos + data.site(case.robot.file.imu.site).xpos
        )
    trace.signals["base_pos"] = np.array(places)
    state = RobotState.zeros(case.robot)
    for tick in range(trace.ticks):
        trace.fill(state, tick)
        assert policy.step(state).target_pos == pytest.approx(trace.target_pos[tick], abs=1e-3)


def dance(case, folder, table, **motion):
    deploy = read_yaml(case.source / "params/deploy.yaml")
    motors = case.robot.motor_order
    terms = ["motion_joint_pos", "motion_joint_vel", "motion_anchor_ori", "base_ang_vel"]
    terms += ["joint_pos_rel", "joint_vel", "last_action"]
    names = [motors[motor] for motor in deploy["joint_ids_map"]]
    group = {key: deploy["actions"]["JointPositionAction"][key] for key in ("scale", "offset")}
    return written(
        *(case, folder, names, deploy["default_joint_pos"], terms, [table]),
        motion={"file": table.name, "joints": motors, "anchor": "torso_link", **motion},
        action={"groups": [group]},
    )


@pytest.mark.slow
def test_the_dance_matches_its_trace_wherever_upstream_samples_rightly(tmp_path):
    """Upstream rounds where a floor was meant, and aligns by the root in the file's first row."""
    case = Case("unitree_rl_lab_g1_dance")
    table = next(case.source.glob("params/*.csv"))
    policy = dance(case, tmp_path / "b", table, fps=60, start=2.8, end=24.0)
    trace = Trace.read(case.folder / "trace.npz", case.robot)
    state = RobotState.zeros(case.robot)
    rows = len(table.read_text().splitlines())
    compared = 0
    for tick in range(trace.ticks):
        trace.fill(state, tick)
        seen, action, motors = policy.follow(state, (), trace.observation[tick], trace.action[tick])
        error = np.abs(seen - trace.observation[tick])
        frame = (2.8 + 0.02 * tick) * 60
        assert error[64:].max() < 1e-5
        assert action == pytest.approx(trace.action[tick], abs=1e-4)
        assert motors.target_pos == pytest.approx(trace.target_pos[tick], abs=1e-5)
        if round(frame * (rows - 1) / rows) == int(frame + 1e-6):
            compared += 1
            assert error[:58].max() < 1e-3
            assert error[58:64].max() < 0.016
    assert compared > trace.ticks / 2
    assert Rehearsal(policy, np.zeros(0)).run(5)[0].level == "ok"
