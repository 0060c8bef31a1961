import numpy as np
import pytest
import yaml
from support import hidden_logs, robots

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.export.format import caveats
from simreal_deploy.sysid.export.world_file import fitted_world, world_text
from simreal_deploy.sysid.identify import identify
from simreal_deploy.sysid.methods.least_squares.clip_sampler import ClipSampler
from simreal_deploy.sysid.methods.least_squares.limbs import Limbs
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective, decoupled


@pytest.fixture
def arm(tmp_path):
    return hidden_logs.coarse(tmp_path)


def fitted(robot, log, *words, **more):
    problem = Problem(logs=[log], given_robot=robot, words=words, **more)
    return identify(problem, FitContext(robot))[1]


@pytest.mark.slow
def test_unasked_it_finds_the_effects_that_are_there_and_no_others(arm):
    joint = {"friction": 0.2, "damping": 0.1, "load_friction": 0.2, "position_noise": 0.001}
    fit = fitted(arm, hidden_logs.record(arm, {"command_delay": 0.02, "joints": {".*": joint}}))
    kinds = {parameter.entry.name for parameter in fit.space.parameters}
    assert kinds == {"armature", "damping", "friction", "command_delay", "load_friction"}
    values = dict(zip(fit.space.labels, fit.values, strict=True))
    assert values["command_delay"] == pytest.approx(0.02)
    assert values["joints[shoulder].load_friction"] == pytest.approx(0.2, abs=0.03)
    assert fit.scores[0].after < 3.0 < 30.0 < fit.scores[0].before


def test_a_span_that_no_world_explains_hardly_moves_the_fit(arm):
    log = hidden_logs.record(arm, {"joints": {".*": {"friction": 0.2}}}, 6.0)
    log.columns["joint_pos"][205:235] += 0.1
    assert fitted(arm, log, "joints.friction").values == pytest.approx([0.2, 0.2], abs=0.02)


def test_replays_that_blow_up_do_not_end_the_fit(arm, capfd):
    log = hidden_logs.record(arm, {"joints": {".*": {"friction": 0.2}}})
    log.columns["joint_vel"][120] = 1e12
    assert fitted(arm, log, "joints.friction").values == pytest.approx([0.2, 0.2], abs=0.03)
    assert capfd.readouterr() == ("", "")


def test_what_the_motion_does_not_show_is_left_nominal_and_twins_are_named(arm):
    log = hidden_logs.record(arm, {"joints": {".*": {"damping": 0.2, "position_noise": 0.001}}})
    fit = fitted(arm, log, "joints.damping", "joints[elbow].kd_scale", "bodies.added_mass=0:1")
    assert fit.uncertainty.unexcited.tolist() == [False, False, False, True]
    assert fit.uncertainty.groups == [[1, 2]]
    assert fitted_world(fit).bodies["base_link"].added_mass == 0.0


def test_limbs_that_are_changed_together_give_the_jacobian_of_one_at_a_time(tmp_path):
    walker = hidden_logs.coarse(tmp_path, robots.WALKER.replace("<freejoint/>", ""))
    runs = Problem(logs=[hidden_logs.record(walker, seconds=1.0)], given_robot=walker).segments
    space = select(walker, ["joints.armature", "command_delay"])
    work = FitContext(walker)
    dense = JointObjective(work, space, ClipSampler(walker, runs, 0.06, 0, 1.0).all(9))
    sparse = JointObjective(work, space, dense.clips, limbs=decoupled(dense, Limbs(walker), 0.02))
    assert sparse.replays == dense.replays - 2
    slow, quick = (each.linearize(np.full(4, 0.3))[0] for each in (dense, sparse))
    assert quick.information == pytest.approx(slow.information, rel=1e-3, abs=1e-6)


def test_a_floating_robot_that_hangs_is_fitted_with_its_imu(tmp_path):
    walker = hidden_logs.coarse(tmp_path, robots.WALKER)
    said = []
    world = {"joints": {".*": {"damping": 0.1}}, "imu": {"gyro_bias": [0.0, 0.0, 0.05]}}
    signals = (*hidden_logs.SIGNALS, "base_quat", "base_ang_vel")
    log = hidden_logs.record(walker, world, 2.0, signals=signals, hung=True)
    fit = fitted(walker, log, "joints.damping:shared", "imu.gyro_bias.z", say=said.append)
    assert "least-squares, as the robot hangs" in said[-1]
    assert fit.values == pytest.approx([0.1, 0.05], abs=0.01)


def test_a_tilted_imu_does_not_pass_for_well_known_encoder_offsets(tmp_path):
    walker = hidden_logs.coarse(tmp_path, robots.WALKER)
    tilt = {"imu": {"rotation_error": [0.04, 0.04, 0.0]}}
    world = tilt | {"joints": {".*": {"position_noise": 1e-4}}}
    signals = (*hidden_logs.SIGNALS, "base_quat")
    log = hidden_logs.record(walker, world, signals=signals, hung=True)
    word = "joints[left|right].encoder_offset"
    fit = fitted(walker, log, word)
    assert np.abs(fit.values) == pytest.approx(0.04, abs=0.01)
    assert (fit.uncertainty.low < 0).all()
    assert (fit.uncertainty.high > 0).all()
    assert "wide to allow for imu.rotation_error" in "".join(caveats(fit))
    known = fitted(walker, log, word, base=parse(World, tilt))
    assert known.values == pytest.approx(0.0, abs=0.003)
    assert (known.uncertainty.deviation < fit.uncertainty.deviation / 2).all()
    assert "imu.rotation_error" not in known.uncertainty.causes


def test_intervals_allow_for_gains_that_are_not_fitted(arm):
    joint = {"damping": 0.1, "kd_scale": 1.1, "position_noise": 1e-4}
    log = hidden_logs.record(arm, {"joints": {".*": joint}})
    fit = fitted(arm, log, "joints.damping")
    assert fit.values == pytest.approx(0.1 + 0.1 * 0.3, abs=0.005)  # kd is 0.3
    assert (fit.uncertainty.low < 0.1).all()
    assert (fit.uncertainty.low > 0.05).all()
    assert fit.uncertainty.causes == {"joints.kd_scale": [0, 1]}


def test_heat_is_fitted_to_temperatures_and_refused_without_them(arm):
    world = {"joints": {".*": {"copper_loss": 3.0, "heat_capacity": 10.0, "temperature": 40.0}}}
    log = hidden_logs.record(arm, world, signals=(*hidden_logs.SIGNALS, "joint_temperature"))
    base = parse(World, {"joints": {".*": {"copper_loss": 1.0, "heat_capacity": 10.0}}})
    assert fitted(arm, log, "joints.copper_loss", base=base).values == pytest.approx(3.0, rel=0.02)
    del log.columns["joint_temperature"]
    with pytest.raises(InputError, match="joint_temperature: is missing"):
        fitted(arm, log, "joints.copper_loss")


def test_noise_and_resolution_are_read_from_the_log(arm):
    joints = {"shoulder": {"position_noise": 0.002}, "elbow": {"encoder_resolution": 0.0015}}
    log = hidden_logs.record(arm, {"joints": joints}, 10.0)
    fit = fitted(arm, log, "joints[shoulder].position_noise", "joints.encoder_resolution")
    assert fit.values == pytest.approx([0.002, 0.0, 0.0015], rel=0.1)
    assert fit.uncertainty.low[0] < 0.002 < fit.uncertainty.high[0]
    with pytest.raises(InputError, match="command_loss cannot be fitted, as a log has"):
        fitted(arm, log, "command_loss")


def test_names_and_paths_stay_text_in_the_world_file(tmp_path):
    model = robots.ARM.replace('"elbow"', '"a: #b"').replace('"shoulder"', '"on"')
    arm = hidden_logs.coarse(tmp_path, model)
    log = hidden_logs.record(arm, {"joints": {".*": {"position_noise": 1e-5, "damping": 0.2}}})
    fit = fitted(arm, log, "joints.damping", "joints.position_noise")
    text = world_text(fit, ["Logs: a\ncommand_delay: 0.5"])
    assert parse(World, yaml.safe_load(text)) == fitted_world(fit)
    assert text.count("# 90%: ") == 4
