"""The text is run against stand-ins that take only what the trainers' own functions take."""

import ast
import dataclasses
import math
import re
from types import SimpleNamespace

import pytest
from support.robots import ARM, write_robot
from typer.testing import CliRunner

from simreal_deploy import Robot
from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.world import GROUPS, World
from simreal_deploy.sysid.export.isaac_lab import to_isaac_lab
from simreal_deploy.sysid.export.ledger import Ledger
from simreal_deploy.sysid.export.mjlab import to_mjlab

# Required and optional parameters, beside asset_cfg, in mjlab 1.6.1 and isaaclab 3.0.0.
HOW = "operation distribution"
FIELD = ("ranges", f"{HOW} axes shared_random")
WARPS = "alpha d d1 d2 d3 s12 s13 s23 t t1 t2 t3"
MJLAB = {
    **dict.fromkeys(["joint_armature", "joint_damping", "joint_friction"], FIELD),
    **dict.fromkeys(["body_mass", "body_com_offset", "geom_friction"], FIELD),
    "encoder_bias": ("bias_range", ""),
    "pd_gains": ("kp_range kd_range", HOW),
    "effort_limits": ("effort_limit_range", HOW),
    "pseudo_inertia": ("", "distribution " + " ".join(f"{each}_range" for each in WARPS.split())),
    "push_by_setting_velocity": ("velocity_range", ""),
}
ISAAC_LAB = {
    "randomize_joint_parameters": (
        "",
        f"friction_distribution_params armature_distribution_params {HOW}",
    ),
    "randomize_actuator_gains": (
        "",
        f"stiffness_distribution_params damping_distribution_params {HOW}",
    ),
    "randomize_rigid_body_mass": (
        "mass_distribution_params operation",
        "distribution recompute_inertia min_mass",
    ),
    "randomize_rigid_body_inertia": ("inertia_distribution_params", f"{HOW} diagonal_only"),
    "randomize_rigid_body_com": ("com_range", ""),
    "randomize_rigid_body_material": (
        "static_friction_range dynamic_friction_range restitution_range num_buckets",
        "make_consistent",
    ),
    "push_by_setting_velocity": ("velocity_range", ""),
}
DELAY_FIELDS = "delay_min_lag delay_max_lag delay_update_period delay_per_env_phase"
MJLAB_FIELDS = f"{DELAY_FIELDS} saturation_effort velocity_limit"
ISAAC_LAB_FIELDS = (
    "friction dynamic_friction viscous_friction actuator_effort_limit actuator_velocity_limit "
    "saturation_effort min_delay max_delay"
)
TARGETS = {to_mjlab: MJLAB, to_isaac_lab: ISAAC_LAB}
each_target = pytest.mark.parametrize("target", TARGETS)


def run(target, robot, **world):
    """The text's variables, with `terms`: (function, chosen names or ids, the other params)."""
    export = target(Ledger(parse(World, world), robot), 0.005)
    signatures = TARGETS[target]
    terms = []

    def event(*, func, mode, params, interval_range_s=None):
        required, optional = (set(names.split()) for names in signatures[func])
        chosen = params.pop("asset_cfg")
        assert required <= set(params) <= required | optional
        assert mode == ("interval" if interval_range_s else "startup")
        terms.append((func, chosen, params))

    def entity(*, name, joint_names=None, body_names=None, actuator_ids=None):
        return joint_names or body_names or actuator_ids

    functions = SimpleNamespace(**{name: name for name in signatures})
    scope = {"dr": functions, "mdp": functions, "EventTermCfg": event, "SceneEntityCfg": entity}
    scope |= {"GaussianNoiseCfg": lambda *, std: std, "configclass": lambda kind: kind}
    tree = ast.parse(export.text)
    tree.body = [node for node in tree.body if not isinstance(node, ast.ImportFrom)]
    exec(compile(tree, "export", "exec"), scope)
    return SimpleNamespace(**scope, terms=terms, remarks=export.remarks, text=export.text)


def everything():
    """A world with every key that there is."""
    parts = {}
    for group, kind in GROUPS.items():
        parts[group] = {}
        for name, quantity in kind.quantities().items():
            usual = (
                quantity.default if 0 < quantity.default < math.inf else min(0.02, quantity.high)
            )
            parts[group][name] = {"uniform": [0.9 * usual, usual]}
    tables = {name: {".*": parts.pop(name)} for name in ("joints", "bodies")}
    return parts.pop("") | parts | tables


@each_target
def test_every_term_fits_the_trainers_signature(target, walker):
    found = run(target, walker, **everything())
    assert {function for function, *_ in found.terms} == set(TARGETS[target])
    fields = found.ACTUATOR_FIELDS["left"] if target is to_mjlab else found.ACTUATOR_FIELDS
    assert set(fields) == set((MJLAB_FIELDS if target is to_mjlab else ISAAC_LAB_FIELDS).split())


@each_target
def test_each_key_either_changes_the_text_or_is_named_as_left_out(target, walker):
    def code(world):
        text = target(Ledger(world, walker), 0.0005).text
        return [line for line in text.splitlines() if not line.startswith("#")]

    world = parse(World, everything())
    export = target(Ledger(world, walker), 0.0005)
    before = code(world)
    named = set(re.findall(r"^# not expressed: (\S+)", export.text, re.MULTILINE))
    assert named == {each.split()[2] for each in export.remarks if each.startswith("not expr")}
    assert "joints.backlash" in named
    for entry in (each for each in world.entries() if not each.axis):
        other = world.replaced(entry, 2 * entry.value.centre)
        assert (code(other) == before) == (entry.key in named), entry.key


@each_target
def test_an_empty_world_gives_no_terms(target, arm):
    found = run(target, arm)
    assert (found.terms, found.remarks) == ([], [])


def test_joints_share_a_term_only_where_their_ranges_agree(walker):
    joints = {"tail": {"armature": 0.5}, ".*": {"armature": {"normal": [0.3, 0.02]}}}
    terms = run(to_isaac_lab, walker, joints=joints).terms
    assert [(names, *params.values()) for _, names, params in terms] == [
        (["left", "right"], (0.3, 0.02), "abs", "gaussian"),
        (["tail"], (0.5, 0.5), "abs", "uniform"),
    ]


def test_mjlab_is_never_asked_for_a_gaussian(walker):
    normal = {"normal": [1.0, 0.01]}
    joints = {".*": dict.fromkeys(["friction", "strength"], normal)}
    bodies = {"base": dict.fromkeys(["mass_scale", "added_mass"], normal)}
    terms = run(to_mjlab, walker, ground_friction=normal, joints=joints, bodies=bodies).terms
    assert {params["distribution"] for *_, params in terms} == {"uniform"}


def test_a_gaussian_that_could_go_negative_or_has_no_place_becomes_uniform(arm):
    elbow = {"damping": {"normal": [0.1, 0.1]}, "encoder_offset": {"normal": [0.02, 0.01]}}
    found = run(to_mjlab, arm, joints={"elbow": elbow})
    assert found.terms[0][2]["ranges"] == pytest.approx((0, 0.1 + 0.1 * 3**0.5), abs=1e-5)
    assert found.terms[1][2]["bias_range"] == pytest.approx((0.00268, 0.03732), abs=1e-5)
    assert found.remarks[-1].endswith("joints.damping, joints.encoder_offset")


def test_isaac_labs_friction_scales_fields_so_that_damping_keeps_its_size(arm):
    elbow = {"friction": {"uniform": [0.1, 0.3]}, "static_friction": 0.05, "damping": 0.7}
    found = run(to_isaac_lab, arm, joints={"elbow": elbow})
    assert found.terms[0][2]["friction_distribution_params"] == (0.5, 1.5)
    assert found.terms[0][2]["operation"] == "scale"
    group = SimpleNamespace(
        joint_names_expr=["elb.*"], replace=dict, friction=0, dynamic_friction=0
    )
    with pytest.warns(UserWarning, match="has no viscous_friction"):
        fields = found.calibrated(group)
    assert fields == {"friction": {"elbow": 0.25}, "dynamic_friction": {"elbow": 0.2}}
    assert found.ACTUATOR_FIELDS["viscous_friction"] == {"shoulder": 0, "elbow": 0.7}


def test_a_weak_motor_has_less_of_both_gains_and_of_its_limit(arm):
    found = run(to_mjlab, arm, joints={"elbow": {"strength": 0.8, "kp_scale": 1.5}})
    (_, ids, gains), (_, _, limits) = found.terms
    assert (ids, gains["kp_range"], gains["kd_range"]) == ([1], (1.2, 1.2), (0.8, 0.8))
    assert limits["effort_limit_range"] == (0.8, 0.8)


def test_mjlab_gets_an_actuator_a_joint_with_the_delay_in_physics_steps(arm):
    kind = dataclasses.make_dataclass("Cfg", ["target_names_expr", *DELAY_FIELDS.split()])
    found = run(to_mjlab, arm, command_delay=0.015, state_delay=0.005)
    assert found.calibrated([kind((".*",), 0, 0, 0, True)]) == (
        kind(("shoulder",), 4, 4, 0, True),
        kind(("elbow",), 4, 4, 0, True),
    )


def test_mass_and_a_payload_survive_each_other(walker):
    bodies = {"base": {"mass_scale": 1.5, "added_mass": 1.0, "payload_offset": [0.2, 0, 0]}}
    inertia, mass, centre = (term[2] for term in run(to_mjlab, walker, bodies=bodies).terms)
    assert math.exp(2 * inertia["alpha_range"][0]) == pytest.approx(1.5, abs=1e-4)
    assert mass["ranges"] == (2, 2)  # it starts again from the model's 2 kg
    assert centre["ranges"][0] == (0.05, 0.05)
    scale, added, centre = (term[2] for term in run(to_isaac_lab, walker, bodies=bodies).terms)
    assert (scale["recompute_inertia"], added["recompute_inertia"]) == (True, False)
    assert (added["mass_distribution_params"], centre["com_range"]["x"]) == ((1, 1), (0.05, 0.05))


@each_target
def test_names_stay_text_and_match_only_themselves(target, tmp_path):
    name = "a.b[0]\"'\\\nraise SystemExit #"
    robot = write_robot(tmp_path, ARM.replace("elbow", "a.b[0]&quot;'\\&#10;raise SystemExit #"))
    ((_, (pattern,), _),) = run(
        target, robot, joints={name: {"armature": 0.1, "backlash": 0.01}}
    ).terms
    assert re.fullmatch(pattern, name)
    assert not re.fullmatch(pattern, name.replace(".", "x"))


def export(*words):
    words = ["export", "realistic", "--robot", "go2", *map(str, words)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_the_command_says_what_is_left_out_and_never_overwrites(tmp_path):
    words = ["--to", "mjlab", "--physics-dt", 0.005, "-o", path := tmp_path / "events.py"]
    assert "not expressed: imu.gyro_bias" in export(*words).output
    wanted = to_mjlab(Ledger(World.load("realistic"), Robot.load("go2")), 0.005).text
    with pytest.raises(InputError, match="exists already"):
        export(*words)
    assert path.read_text() == wanted


@pytest.mark.parametrize(
    ("to", "message"), [("isaaclab", "--physics-dt: is needed"), ("isaac", "unknown target")]
)
def test_the_command_refuses_to_guess(to, message):
    with pytest.raises(InputError, match=message):
        export("--to", to)
