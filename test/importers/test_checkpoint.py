import importlib
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs
from support.exports import ENV

from simreal_deploy import InputError

needs.module("torch")
torch = importlib.import_module("torch")
nn = torch.nn
NORMALISER = {"_mean": torch.tensor([[1.0, 2, 3]]), "_std": torch.tensor([[0.5, 1, 2]])}


def mlp(inputs=3, outputs=3, activation=nn.ELU):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(inputs, 8), activation(), nn.Linear(8, outputs))


def under(prefix, tensors):
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def normalised(values):
    return (values - NORMALISER["_mean"]) / (NORMALISER["_std"] + 0.01)


@pytest.fixture
def write(run):
    def write(saved, name="model_10.pt", section="policy", **settings):
        run.yaml("params/env.yaml", ENV)
        run.yaml("params/agent.yaml", {section: {"activation": "elu"} | settings})
        torch.save(saved, run.path(name))
        return run

    return write


def assert_acts_as(run, actor):
    run.bring()
    for pose in np.random.default_rng(0).normal(size=(3, 3)):
        seen = torch.tensor(run.step(joint_pos=pose))[None]
        assert_allclose(run.policy.action, actor(seen).detach().ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "activation"),
    [
        ("crelu", nn.CELU),
        ("lrelu", nn.LeakyReLU),
        ("gelu", nn.GELU),
        ("swish", nn.SiLU),
        ("mish", nn.Mish),
    ],
)
def test_the_agents_file_gives_the_activation(write, name, activation):
    actor = mlp(activation=activation)
    tensors = under("actor", actor.state_dict()) | under("critic", mlp().state_dict())
    run = write({"model_state_dict": tensors | {"std": torch.ones(3)}}, activation=name)
    assert_acts_as(run, actor)
    assert run.notes == []


@pytest.mark.parametrize("release", [2, 3, 4])
def test_each_release_keeps_the_normaliser_elsewhere(write, release):
    actor = mlp()
    weights = actor.state_dict()
    saved = {
        2: {"model_state_dict": under("actor", weights), "obs_norm_state_dict": NORMALISER},
        3: {
            "model_state_dict": under("student", weights)
            | under("student_obs_normalizer", NORMALISER)
        },
        4: {"actor_state_dict": under("mlp", weights) | under("obs_normalizer", NORMALISER)},
    }
    run = write(saved[release], section="actor" if release == 4 else "policy")
    assert_acts_as(run, lambda seen: actor(normalised(seen)))


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_a_recurrent_actor_keeps_its_memory(write, cell):
    actor = mlp(5)
    memory = cell(3, 5, 2)
    state = None

    def act(seen):
        nonlocal state
        out, state = memory(seen[None], state)
        return actor(out[0])

    tensors = under("actor", actor.state_dict()) | under("memory_a.rnn", memory.state_dict())
    assert_acts_as(write({"model_state_dict": tensors}), act)


def test_a_learnt_spread_is_left_out(write):
    actor = mlp(outputs=6)
    run = write({"model_state_dict": under("actor", actor.state_dict())}, state_dependent_std=True)
    assert_acts_as(run, lambda seen: actor(seen)[:, :3])


def test_the_last_iteration_is_taken(write):
    write({}, "model_900.pt")
    run = write({"model_state_dict": under("actor", mlp().state_dict())}, "model_1000.pt")
    run.bring()
    assert "the last checkpoint, model_1000.pt" in run.assumed


def test_nothing_in_a_checkpoint_is_run(write, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    infos = {"marker": Marker(), "array": np.ones(3)}
    write({"model_state_dict": under("actor", mlp().state_dict()), "infos": infos}).bring()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("more", "settings", "words"),
    [
        ({"encoder.0.weight": torch.ones(2, 2)}, {}, r"has parts .*\(encoder\.0\.weight\)"),
        ({"actor.0.bias": torch.full((8,), np.nan)}, {}, "training had diverged"),
        ({"actor.2.weight": torch.ones(3, 5)}, {}, "do not fit together"),
        ({}, {"activation": None}, r"agent\.yaml"),
        ({}, {"activation": "sine"}, "unknown activation 'sine'"),
        ({}, {"distribution_cfg": {"class_name": "BetaDistribution"}}, "unknown distribution"),
    ],
)
def test_refusals(write, more, settings, words):
    run = write({"model_state_dict": under("actor", mlp().state_dict()) | more}, **settings)
    with pytest.raises(InputError, match=rf"model_10\.pt: .*{words}"):
        run.bring()


def test_a_checkpoint_that_is_cut_short_is_refused(write):
    run = write({"model_state_dict": under("actor", mlp().state_dict())})
    path = run.path("model_10.pt")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        run.bring()
