"""Builds the actor of an rsl_rl checkpoint as an ONNX graph, from its tensors and its agent.yaml.

    action = mlp(rnn((obs - mean) / (std + EPSILON)))

The normaliser and the LSTM or GRU are there if the checkpoint has their tensors.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, listed, unknown
from simreal_deploy.importers.tensor_archive import StoredTensor, TensorArchive

EPSILON = 0.01  # the default of rsl_rl's normaliser, which no setting changes
OPSET = 17
_EXPORT = "export the policy as ONNX or TorchScript"

# Each release has renamed the actor's parts. These give the names of today's.
_ACTOR_KEYS = {
    r"(actor|student)\.": "mlp.",
    r"memory_[as]\.": "rnn.",
    r"(actor|student)_obs_normalizer\.": "obs_normalizer.",
}
_TRAINING_ONLY = re.compile(
    r"critic|teacher|memory_[ct]\.|(log_)?std$|distribution\.(log_)?std_param$"
    r"|obs_normalizer\.(_var|count)$"
)
_GAUSSIAN = ("GaussianDistribution", "HeteroscedasticGaussianDistribution")
_CLASSES = (
    *("ActorCritic", "ActorCriticRecurrent", "StudentTeacher", "StudentTeacherRecurrent"),
    *("MLPModel", "RNNModel"),
)
# By rsl_rl's names, of which `crelu` is a CELU. Others are made of several operators.
_ACTIVATIONS = {
    "elu": "Elu",
    "selu": "Selu",
    "relu": "Relu",
    "crelu": "Celu",
    "lrelu": "LeakyRelu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "identity": "Identity",
}
# By the number of gates: the operator, its states, and where it has each of torch's gates.
_CELLS = {4: ("LSTM", "hc", [0, 3, 1, 2]), 3: ("GRU", "h", [1, 0, 2])}


def iteration(path: Path) -> int:
    """Of a file that is named `model_ITERATION.pt`; -1 for any other."""
    found = re.match(r"model_(\d+)", path.name, re.IGNORECASE)
    return int(found[1]) if found else -1


def convert(path: Path, agent: dict[str, Any], output: Path) -> list[str]:
    """Write the ONNX file, and give what was assumed."""
    tensors, key = _actor_tensors(path)
    sections = (agent.get(name) for name in (key.removesuffix("_state_dict"), "policy", "actor"))
    settings = next((each for each in sections if isinstance(each, dict) and each), {})
    activation = settings.get("activation")
    if activation is None:
        raise InputError(
            "is a training checkpoint, which does not record its activation; put the run's "
            f"agent.yaml beside it or in params/, or {_EXPORT}",
            file=path,
        )
    graph = _Graph(tensors)
    try:
        graph.normalise()
        graph.recur()
        graph.feed_forward(str(activation).lower(), _gives_its_spread(settings))
        if tensors:
            problem = f"has parts that rsl_rl's own actors lack ({listed(tensors, 3)}); {_EXPORT}"
            raise InputError(problem)
        onnx.save(graph.model(), str(output))
    except InputError as error:
        error.file = path
        raise
    except (LookupError, ValueError, onnx.shape_inference.InferenceError):
        raise InputError(f"has layers that do not fit together; {_EXPORT}", file=path) from None
    name = re.split("[.:]", str(settings.get("class_name", _CLASSES[0])))[-1]
    return [] if name in _CLASSES else [f"the author's {name} computes as rsl_rl's own actor does"]


def _actor_tensors(path: Path) -> tuple[dict[str, Singles], str]:
    """By today's names; and the checkpoint's key for them."""
    archive = TensorArchive(path)
    saved = archive.content if isinstance(archive.content, dict) else {}
    keys = ("student_state_dict", "actor_state_dict", "model_state_dict")
    key = next((key for key in keys if isinstance(saved.get(key), dict)), None)
    if key is None:
        raise InputError(f"is neither TorchScript nor a checkpoint of rsl_rl; {_EXPORT}", file=path)
    stored = dict(saved[key])
    if isinstance(normaliser := saved.get("obs_norm_state_dict"), dict):  # until 3.0
        stored |= {f"obs_normalizer.{name}": tensor for name, tensor in normaliser.items()}
    tensors = {}
    for name, tensor in stored.items():
        for old, new in _ACTOR_KEYS.items():
            name = re.sub(f"^{old}", new, str(name))
        if isinstance(tensor, StoredTensor) and not _TRAINING_ONLY.match(name):
            tensors[name] = archive.array(name, tensor)
            if not np.isfinite(tensors[name]).all():
                problem = "is not finite, so training had diverged; take an earlier checkpoint"
                raise InputError(problem, file=path, field=name)
    return tensors, key


def _gives_its_spread(settings: dict[str, Any]) -> bool:
    """Whether the last layer gives the actions' deviations after their means."""
    distribution = settings.get("distribution_cfg")
    name = str(distribution.get("class_name")) if isinstance(distribution, dict) else _GAUSSIAN[0]
    name = re.split("[.:]", name)[-1]
    if name not in _GAUSSIAN:
        raise InputError(f"{unknown('distribution', name, _GAUSSIAN)}; or {_EXPORT}")
    return name == _GAUSSIAN[1] or settings.get("state_dependent_std") is True


class _Graph:
    """Each step takes its tensors out of the table, and extends a chain of nodes."""

    def __init__(self, tensors: dict[str, Singles]) -> None:
        self._tensors = tensors
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._last = "obs"
        self._shapes: dict[str, list[int]] = {}
        """Of the graph's inputs and outputs."""

    def _constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def _node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def normalise(self) -> None:
        if "obs_normalizer._mean" in self._tensors:
            mean, std = (self._tensors.pop(f"obs_normalizer._{key}") for key in ("mean", "std"))
            centred = self._node("Sub", self._last, self._constant(mean))
            self._last = self._node("Div", centred, self._constant(std + np.float32(EPSILON)))

    def recur(self) -> None:
        layers = sum(name.startswith("rnn.rnn.weight_ih_l") for name in self._tensors)
        if not layers:
            return
        rows, hidden = self._tensors["rnn.rnn.weight_hh_l0"].shape
        operator, states, order = _CELLS[rows // hidden]
        self._shapes["obs"] = [1, self._tensors["rnn.rnn.weight_ih_l0"].shape[1]]
        options: dict[str, Any] = {"linear_before_reset": 1} if operator == "GRU" else {}
        value = self._node("Unsqueeze", self._last, self._constant([0], np.int64))
        for layer in range(layers):
            weights, recurrent, *biases = (
                self._tensors.pop(f"rnn.rnn.{name}_l{layer}").reshape(len(order), hidden, -1)[order]
                for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            )
            inputs = [
                value,
                *(self._constant(each.reshape(1, rows, -1)) for each in (weights, recurrent)),
                self._constant(np.reshape(biases, (1, -1))),
                "",  # no lengths of sequences
                *(
                    self._node("Gather", f"{s}_in", self._constant([layer], np.int64))
                    for s in states
                ),
            ]
            outputs = ["", *(f"{state}_{layer}" for state in states)]
            self._nodes.append(
                helper.make_node(operator, inputs, outputs, hidden_size=hidden, **options)
            )
            value = f"h_{layer}"
        for state in states:
            parts = (f"{state}_{layer}" for layer in range(layers))
            self._node("Concat", *parts, name=f"{state}_out", axis=0)
            self._shapes |= {f"{state}_{end}": [layers, 1, hidden] for end in ("in", "out")}
        self._last = self._node("Flatten", value)

    def feed_forward(self, activation: str, with_spread: bool) -> None:
        found = (re.fullmatch(r"mlp\.(\d+)\.weight", name) for name in self._tensors)
        places = sorted(int(each[1]) for each in found if each)
        # Linear layers and activations take turns. Other gaps are layers without tensors.
        if not places or places != list(range(0, 2 * len(places), 2)):
            raise InputError(f"has an actor that is no plain multilayer perceptron; {_EXPORT}")
        for place in places:
            weight, bias = (self._tensors.pop(f"mlp.{place}.{key}") for key in ("weight", "bias"))
            last = place == places[-1]
            kept = len(bias) // 2 if last and with_spread else len(bias)
            self._shapes.setdefault("obs", [1, weight.shape[1]])
            self._shapes["actions"] = [1, kept]
            constants = (self._constant(each[:kept]) for each in (weight, bias))
            value = self._node(
                "Gemm", self._last, *constants, name="actions" if last else "", transB=1
            )
            self._last = value if last else self._activate(activation, value)

    def _activate(self, name: str, value: str) -> str:
        if name in _ACTIVATIONS:
            return self._node(_ACTIVATIONS[name], value)
        if name in ("swish", "silu"):
            gate = self._node("Sigmoid", value)
        elif name == "mish":
            gate = self._node("Tanh", self._node("Softplus", value))
        elif name == "gelu":  # x (1 + erf(x / sqrt 2)) / 2
            erf = self._node("Erf", self._node("Mul", value, self._constant(0.5**0.5)))
            gate = self._node("Mul", self._node("Add", erf, self._constant(1)), self._constant(0.5))
        else:
            known = [*_ACTIVATIONS, "swish", "mish", "gelu"]
            raise InputError(f"{unknown('activation', name, known)}; or {_EXPORT}")
        return self._node("Mul", value, gate)

    def model(self) -> onnx.ModelProto:
        def ports(*names: str) -> list[onnx.ValueInfoProto]:
            shapes = {name: self._shapes[name] for name in names if name in self._shapes}
            return [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()
            ]

        inputs = ports("obs", "h_in", "c_in")
        outputs = ports("actions", "h_out", "c_out")
        graph = helper.make_graph(self._nodes, "actor", inputs, outputs, self._constants)
        model = helper.make_model(
            graph, ir_version=8, opset_imports=[helper.make_opsetid("", OPSET)]
        )
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
        return model
