"""The Go2 that ships, its policy and its trainer."""

import importlib

import mujoco
import numpy as np
import pytest
from support import needs

from simreal_deploy import MotorCommand, Policy, Robot, RobotState
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

COMMANDS = [(0, 0, 0), (-0.5, 0, 0), (0.5, 0, 0), (1, 0, 0)]
COMMANDS += [(0, 0.4, 0), (0, -0.4, 0), (0, 0, 1), (0, 0, -1)]
TINY = ["--robots", "4", "--threads", "1"]


def trainer(module):
    """The trainer is in the checkout, and is not installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(needs.ROOT)
        return importlib.import_module(f"training.go2.{module}")


def vendors_robot():
    return Robot.load(needs.shared() / "policies/rl_sar_go2_robot_lab/robot/robot.yaml")


@pytest.fixture(scope="module", params=["ours", "ours in realistic", "the vendor's"])
def gait(request):
    robot = vendors_robot() if request.param == "the vendor's" else Robot.load("go2")
    world = World.load("realistic" if "realistic" in request.param else None)
    figures = trainer("gait").measure("go2_walk", robot, world, COMMANDS, duration=6.0)
    return figures | {"case": request.param}


def test_the_policy_tracks_speeds(gait):
    vx, vy, _ = np.transpose(COMMANDS)
    assert gait["vx"] == pytest.approx(vx, abs=0.1)
    assert gait["vy"] == pytest.approx(vy, abs=0.1)


def test_the_policy_tracks_turns(gait):
    wz = np.transpose(COMMANDS)[2]
    assert gait["wz"][wz == 0] == pytest.approx(0, abs=0.15)
    assert gait["wz"] == pytest.approx(wz, abs=0.1 if gait["case"] == "the vendor's" else 0.15)


def test_the_policy_stands_still_at_zero(gait):
    assert max(abs(gait[name][0]) for name in ("vx", "vy", "wz")) < 0.01
    if "realistic" not in gait["case"]:  # where it is pushed
        assert gait["steps/s"][0] == 0
        assert gait["speed"][0] < 0.005


def test_the_gait_is_level_lifts_every_foot_and_stays_clear_of_the_limits(gait):
    assert gait["tilt"].max() < 0.12
    assert gait["lift"][1:].min() > 0.05
    assert gait["steps/s"].max() < 2.5  # the clock asks for 2.08
    assert max(gait["torque"].max(), gait["speed"].max()) < 0.9
    assert gait["room"].min() > 0.1


def test_the_model_has_the_vendors_joints_limits_and_dynamics():
    ours = Robot.load("go2")
    theirs = vendors_robot()
    assert (ours.joint_names, ours.motor_order) == (theirs.joint_names, theirs.motor_order)
    assert ours.joint_range == pytest.approx(theirs.joint_range, abs=1e-3)
    assert ours.max_torque == pytest.approx(theirs.max_torque)
    inertias = np.zeros((2, 18, 18))
    for robot, inertia in zip((ours, theirs), inertias, strict=True):
        model = robot.source.model
        data = mujoco.MjData(robot.source.model)
        data.qpos[7:] = np.tile([0.2, 0.8, -1.5], 4)
        mujoco.mj_forward(model, data)
        mujoco.mj_fullM(model, data, inertia)
    assert inertias[0] == pytest.approx(inertias[1], rel=0.01, abs=1e-3)


def test_a_limp_robot_lies_on_the_floor():
    plant = Plant(Robot.load("go2"))
    limp = MotorCommand.zeros(12)
    limp.kd = 1.0
    for _ in range(2000):
        plant.tick(limp)
    assert 0.05 < plant.height()[0] < 0.12
    assert np.abs(plant.truth[0, 7:]).max() < 0.02


def test_the_trainer_observes_and_acts_as_the_runtime_does(monkeypatch):
    monkeypatch.setattr(trainer("walking"), "COMMAND_TICKS", 5)
    task = trainer("walking").Walking(World.load("go2_training"), count=1, threads=1, seed=0)
    conventions = trainer("conventions")
    policy = Policy.load("go2_walk", task.robot)
    state = RobotState.zeros(task.robot)
    trotting = set()
    restarts = 0
    for _ in range(150):
        state.data = task.state.data[0]
        motors = policy.step(state, task.command[0])
        assert policy.network_inputs["obs"].ravel() == pytest.approx(task.observation[0], abs=1e-4)
        wanted = conventions.POSE + conventions.ACTION_SCALE * policy.action
        assert motors.target_pos == pytest.approx(wanted, abs=1e-6)
        trotting.add(bool(task.command.any()))
        if task.step(np.array([policy.action])).ended[0]:
            policy.reset()
            restarts += 1
    assert trotting == {False, True}
    assert restarts


@pytest.mark.slow
def test_training_repeats_with_its_seed_and_goes_on_from_a_bundle(tmp_path):
    needs.module("torch")
    command = trainer("__main__")

    def train(name, iterations, *options):
        folder = tmp_path / name
        assert (
            command.main(["-o", str(folder), "--iterations", str(iterations), *TINY, *options]) == 0
        )
        assert Policy.load(folder, Robot.load("go2")).bundle.reference.exists()
        return (folder / "policy.onnx").read_bytes()

    first = train("first", 2)
    assert train("again", 2, "--threads", "2") == first
    assert train("other", 2, "--seed", "2") != first
    start = "--start-from", str(tmp_path / "first")
    assert train("warm", 1, *start) == first
    assert train("tuned", command.WARM_UP + 1, *start) != first


def test_the_trainer_refuses_a_bundle_of_another_kind(tmp_path, capsys):
    needs.module("torch")
    words = ["-o", str(tmp_path / "new"), "--start-from", "two_link_wave", *TINY]
    assert trainer("__main__").main(words) == 2
    assert "other conventions" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o old/00001", "old/00001: exists already"),
        ("-o new --checkpoints old", "old/00001: exists already"),
        ("-o old/00001/policy.onnx/new", "new: cannot be written"),
        ("-o new --seed -1", "--seed"),
    ],
)
def test_the_trainer_refuses_before_it_trains(tmp_path, monkeypatch, capsys, words, message):
    needs.module("torch")
    monkeypatch.chdir(tmp_path)
    (network := tmp_path / "old/00001/policy.onnx").parent.mkdir(parents=True)
    network.write_text("a week of training")
    assert trainer("__main__").main([*words.split(), "--iterations", "1", *TINY]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert "reward" not in out
    assert network.read_text() == "a week of training"


def test_a_bundle_does_not_claim_a_rescaling_that_did_not_happen(tmp_path, capsys):
    needs.module("torch")
    words = ["-o", str(tmp_path / "b"), "--start-from", "go2_walk", "--rescale", *TINY]
    assert trainer("__main__").main([*words, "--robots", "1", "--iterations", "1"]) == 0
    out = capsys.readouterr().out
    assert "not rescaled" in out
    assert "only the critic" in out
    assert "rescaled" not in Policy.load(tmp_path / "b", Robot.load("go2")).contract.source


def test_rescaling_says_how_far_it_takes_the_network_and_where_it_was_cut_short(
    monkeypatch, capsys
):
    needs.module("torch")
    module = trainer("rescale")
    commands = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    monkeypatch.setattr(module, "_follow", lambda *_: (commands, commands * [0.4, 1.0, 1.0]))
    go2 = trainer("conventions")
    assert module.rescale(module.Perceptron(go2.OBSERVATION, go2.EACH_JOINT, last_gain=1.0), None)
    out = capsys.readouterr().out
    assert "vx: further off than one round makes up for" in out
    assert "vx -1.35 to 2.48, vy -0.50 to 0.50" in out  # twice by 1.5


def test_rescaling_makes_up_for_a_slow_robot_and_leaves_it_standing_still(tmp_path, capsys):
    needs.module("torch")
    (path := tmp_path / "w.yaml").write_text('format: 1\njoints: {".*": {damping: 1.5}}\n')
    words = ["-o", str(tmp_path / "tuned"), "--start-from", "go2_walk", "--world", str(path)]
    words += ["--rescale", "--iterations", "1", "--robots", "24", "--threads", "1"]
    assert trainer("__main__").main(words) == 0
    assert "rescaled for vx" in capsys.readouterr().out
    robot = Robot.load("go2")
    commands = [(0.7, 0, 0), (0, 0, 0)]
    before, after = (
        trainer("gait").measure(bundle, robot, World.load(path), commands, duration=3.0)["vx"]
        for bundle in ("go2_walk", str(tmp_path / "tuned"))
    )
    assert before[0] < 0.63
    assert after == pytest.approx([0.7, 0.0], abs=0.05)
