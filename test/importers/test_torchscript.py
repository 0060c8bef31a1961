import importlib.util

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs

from simreal_deploy import InputError
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.torchscript import convert
from simreal_deploy.policy.network import Network, NetworkSpec

needs.module("torch")
torch = importlib.import_module("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Lstm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = torch.nn.LSTM(5, 3, 2)
        self.register_buffer("hidden_state", torch.zeros(2, 1, 3))
        self.register_buffer("cell_state", torch.zeros(2, 1, 3))
        self.register_buffer("mean", torch.ones(1, 5))

    def forward(self, x):
        out, (h, c) = self.rnn((x - self.mean).unsqueeze(0), (self.hidden_state, self.cell_state))
        self.hidden_state[:] = h
        self.cell_state[:] = c
        return out.squeeze(0)


class Gru(torch.nn.Module):
    """Its state is no buffer, is replaced and not overwritten, and was saved after use."""

    def __init__(self):
        super().__init__()
        self.rnn = torch.nn.GRU(5, 3)
        self.memory = torch.full((1, 1, 3), 0.5)

    def forward(self, x):
        out, self.memory = self.rnn(x.unsqueeze(0), self.memory)
        return out.squeeze(0)


class Scatters(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(5, 2)
        self.register_buffer("places", torch.tensor([2, 0]))

    def forward(self, x):
        out = torch.zeros(1, 3)
        out[:, self.places] = self.linear(x)
        return out


class Counts(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(5, 3)
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.linear(x) * self.calls


class Pair(torch.nn.Module):
    def forward(self, x):
        return x, x


def saved(module, folder):
    torch.jit.script(module).save(folder / "policy.pt")
    return folder / "policy.pt"


@pytest.mark.parametrize(
    ("kind", "state"), [(Lstm, ["h_in", "c_in"]), (Gru, ["memory_in"]), (Scatters, [])]
)
def test_the_conversion_follows_the_original_from_each_reset(kind, state, tmp_path):
    module = kind()
    notes = []
    output = tmp_path / "a.onnx"
    convert(saved(module, tmp_path), output, None, notes.append)
    assert "runs the TorchScript code" in notes[0]
    assert sorted(OnnxFile.read(output).state) == sorted(state)
    rows = np.random.default_rng(1).normal(size=(4, 1, 5)).astype(np.float32)
    wanted = [module(torch.from_numpy(row))[0].tolist() for row in rows]
    network = Network(output, NetworkSpec(state=OnnxFile.read(output).state))
    for _ in range(2):
        network.reset()
        for row, action in zip(rows, wanted, strict=True):
            network.inputs["obs"][...] = row.ravel()
            network.advance()
            assert_allclose(network.action, action, atol=1e-5)


@pytest.mark.parametrize(("kind", "words"), [(Counts, "differs from"), (Pair, "more than the act")])
def test_what_does_not_convert_is_refused(kind, words, tmp_path):
    with pytest.raises(InputError, match=rf"policy\.pt: .*{words}.*--network"):
        convert(saved(kind(), tmp_path), tmp_path / "a.onnx", None, print)


def test_an_onnx_file_beside_it_is_preferred(run):
    deploy = {"joint_ids_map": [2, 0, 1], "step_dt": 0.1, "default_joint_pos": [0] * 3}
    deploy |= {"stiffness": [5] * 3, "damping": [1] * 3, "actions": {"JointPositionAction": {}}}
    run.yaml("params/deploy.yaml", deploy | {"observations": {"last_action": {"params": {}}}})
    saved(Gru(), run.network(3).parent)
    run.bring()
    assert run.notes == []
