"""The graph that is built from a checkpoint computes what LeRobot does."""

import json

import numpy as np
import pytest
import safetensors.numpy
from support import lerobot
from support.lerobot import STATE, VARIANTS, act_config, write_checkpoint

from simreal_deploy import InputError, Robot, RobotState
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.lerobot import reader
from simreal_deploy.importers.lerobot.tensors import read_tensors
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.policy.session import open_session

# The last row of each chunk, from LeRobot's own ACT and normaliser (7427f31) on these files.
UPSTREAM = {
    "environment": [37.3201, -30.1085, 6.3096, 7.3145, -0.9971, 38.8501],
    "pre_norm": [21.3752, -28.2786, -17.1078, 3.6133, -5.1173, 41.8133],
    "post_norm": [6.3672, -27.3202, -0.8238, 4.645, -12.0798, 44.7307],
    "identity": [1.3066, -0.6251, 0.1336, 0.8433, -0.1661, 0.4231],
    "min_max": [58.5469, -38.3248, -1.3392, -6.2334, -1.861, 22.0117],
    "quantiles": [49.6687, -36.0345, 2.7918, -6.5196, -2.2961, 21.9967],
    "quantile10": [34.9021, -30.4441, 14.1312, -3.0367, 0.7061, 28.6644],
    "two_cameras": [32.9467, -29.9466, 13.7801, 11.5686, 0.6191, 40.438],
    "dilated_without_state": [37.7942, -34.6908, 27.5245, 7.1257, 6.9943, 43.9896],
}


@pytest.fixture(scope="module")
def so101():
    return Robot.load("so101")


def last_row(folder, robot):
    export = Export(folder, Overrides(rate=30), folder, print)
    draft = reader.read(reader.recognise(export), export, robot)
    inputs = lerobot.sample_inputs(json.loads((folder / "config.json").read_text()))
    return open_session(draft.network.path).run(["action"], inputs)[0][0, -1]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_option_gives_lerobots_numbers(tmp_path, so101, variant):
    folder = write_checkpoint(tmp_path / "model", VARIANTS[variant])
    assert last_row(folder, so101) == pytest.approx(UPSTREAM[variant], abs=2e-4)


def test_an_old_checkpoint_has_its_statistics_among_the_weights(tmp_path, so101):
    folder = write_checkpoint(tmp_path / "model", VARIANTS["environment"], old=True)
    assert last_row(folder, so101) == pytest.approx(UPSTREAM["environment"], abs=2e-4)


def test_a_checkpoint_of_lerobots_gives_its_chunks_through_the_bundle(shared, tmp_path, so101):
    case = shared / "vision/lerobot_act_random"
    policy, _ = import_policy(case, so101, tmp_path / "bundle", Overrides(rate=30))
    assert "degrees" in policy.contract.guessed
    assert len(np.load(policy.bundle.reference)["action"]) == 1  # so that it loads soon
    action = policy.contract.action
    in_the_tick = action.chunk.model_copy(update={"background": False, "every": None})
    action = action.model_copy(update={"chunk": in_the_tick})
    policy = policy.variant(policy.contract.model_copy(update={"action": action}))
    low, high = so101.joint_range[5]
    offset = np.array([0, 0, 0, 0, 0, low])
    scale = np.array([np.pi / 180] * 5 + [(high - low) / 100])
    reference = np.load(case / "reference.npz")
    samples = [reference[key] for key in ("state", "image", "chunk")]
    session = policy.network.graph.session
    state = RobotState.zeros(so101)
    for values, image, chunk in zip(*samples, strict=True):
        pixels = image.transpose(2, 0, 1)[None] / np.float32(255)
        (alone,) = session.run(None, {STATE: values[None], "observation.images.front": pixels})
        assert np.abs(alone[0] - chunk).max() < 1e-4
        if values[5] < 0:  # no gripper of LeRobot's reads that, and the bundle's does not either
            continue
        state.joint_pos = offset + scale * values
        state.inputs = {"front": image}
        policy.reset()
        played = [(policy.step(state).target_pos, policy.action) for _ in chunk]
        targets, actions = map(np.array, zip(*played, strict=True))
        assert np.abs(actions - chunk).max() < 1e-4
        chunk[:, 5] = chunk[:, 5].clip(0, 100)
        assert np.abs(targets - (offset + scale * chunk)).max() < 1e-5


def test_half_precision_and_compiled_names_are_read(tmp_path):
    header = {"model._orig_mod.w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}
    text = json.dumps(header).encode()
    (tmp_path / "w").write_bytes(len(text).to_bytes(8, "little") + text + b"\x80\x3f\x20\xc0")
    assert read_tensors(tmp_path / "w")["model.w"].tolist() == [1.0, -2.5]


def edit_json(name, **keys):
    def edit(folder):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | keys))

    return edit


def edit_tensor(file, name, value):
    def edit(folder):
        tensors = safetensors.numpy.load_file(folder / file)
        safetensors.numpy.save_file(tensors | {name: np.float32(value)}, folder / file)

    return edit


def config(**keys):
    return edit_json("config.json", **keys)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (config(type="smolvla"), r"config.json: type: is 'smolvla', and only LeRobot's `act`"),
        (config(dim_model=32), r"model.safetensors: .*is \[16, 4\], but config.json makes it"),
        (config(pre_norm=True), "model.encoder.norm.weight: is missing"),
        (config(n_encoder_layers=0), "weights that the ACT of config.json lacks"),
        (config(n_heads=3), "no multiple of n_heads"),
        (config(feedforward_activation="glu"), "should be 'relu' or 'gelu'"),
        (edit_tensor("model.safetensors", "model.action_head.bias", [np.nan] * 6), "diverged"),
        (edit_tensor("post.safetensors", "action.std", [np.inf] * 6), "action: has no finite std"),
        (
            edit_json("policy_preprocessor.json", steps=[{"registry_name": "relative_actions"}]),
            r"steps\[0\]: is relative_actions, which is no step of a plain ACT",
        ),
        (lambda folder: (folder / "model.safetensors").write_text("version lfs"), "git lfs pull"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no model.safetensors"),
        (lambda folder: (folder / "pre.safetensors").unlink(), "pre.safetensors is missing"),
        (lambda folder: (folder / "policy_postprocessor.json").unlink(), "has no policy_post"),
        (lambda folder: (folder / "config.json").write_text('{"type": '), "not valid JSON"),
        (lambda folder: (folder / "config.json").write_text('{"input_shapes": {}}'), "before 2025"),
    ],
)
def test_what_is_no_whole_act_is_refused(tmp_path, so101, damage, problem):
    damage(write_checkpoint(tmp_path / "model", act_config()))
    with pytest.raises(InputError, match=problem):
        import_policy(tmp_path / "model", so101, tmp_path / "bundle", Overrides(rate=30))
    assert not (tmp_path / "bundle").exists()
