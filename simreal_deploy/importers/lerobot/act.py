"""ACT (Zhao et al., 2023) as LeRobot runs it at inference, as an ONNX graph.

    tokens  = [latent, robot state, environment state, each camera's feature map row by row]
    memory  = encoder(tokens)
    actions = head(decoder(zeros, memory))

The latent is zero. A sequence is a (tokens, dim_model) matrix, and its position embedding is added
to the queries and keys of every attention, but not to the values.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import onnx

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.lerobot.config import ActConfig
from simreal_deploy.importers.lerobot.graph_builder import GraphBuilder
from simreal_deploy.importers.lerobot.normalisation import Affine
from simreal_deploy.importers.lerobot.resnet import ResNet
from simreal_deploy.importers.lerobot.tensors import Weights
from simreal_deploy.recording.reading.lerobot_log import ACTION

NORM_EPS = 1e-5
MAX_TOKENS = 6500  # three cameras of 1920 x 1080; attention's memory grows with the square


def act_model(config: ActConfig, weights: Weights, affine: Mapping[str, Affine]) -> onnx.ModelProto:
    """It takes and gives LeRobot's features by their names, in the data set's units."""
    graph = GraphBuilder()
    _Act(graph, config, weights, affine).build()
    weights.require_all_taken()
    shapes = {key: [1, *feature.shape] for key, feature in config.features.items()}
    return graph.model(shapes, {ACTION: [1, config.chunk_size, shapes.pop(ACTION)[1]]})


def position_embedding(rows: int, columns: int, size: int) -> Floats:
    """(rows * columns, size): half for the row, then half for the column.

    Index i of n, counted from 1, has the angle a = 2 pi i / (n + 1e-6). Its half is the pairs
    sin(a / f), cos(a / f), with f = 10000^(4 k / size) for k = 0, 1, ...
    """

    def half(count: int) -> Floats:
        angles = math.tau * np.arange(1, count + 1) / (count + 1e-6)
        phases = angles[:, None] / 10000.0 ** (np.arange(0, size, 4) / size)
        return np.stack([np.sin(phases), np.cos(phases)], axis=-1).reshape(count, -1)

    return np.hstack([np.repeat(half(rows), columns, axis=0), np.tile(half(columns), (rows, 1))])


class _Act:
    def __init__(
        self, graph: GraphBuilder, config: ActConfig, weights: Weights, affine: Mapping[str, Affine]
    ) -> None:
        self._graph = graph
        self._node = graph.node
        self._constant = graph.constant
        self._config = config
        self._take = weights.take
        self._weights = weights
        self._affine = affine
        self._size = config.dim_model

    def build(self) -> None:
        config = self._config
        memory, places = self._tokens()
        for at in range(config.n_encoder_layers):
            memory = self._layer(f"encoder.layers.{at}", memory, places)
        if config.pre_norm:
            memory = self._norm("encoder.norm", memory)
        shape = config.chunk_size, self._size
        queries = self._constant(self._take("decoder_pos_embed.weight", *shape))
        x = self._constant(np.zeros(shape))
        keys = self._node("Add", memory, places)
        for at in range(config.n_decoder_layers):
            x = self._layer(f"decoder.layers.{at}", x, queries, (keys, memory))
        (outputs,) = config.features[ACTION].shape
        x = self._linear("action_head", self._norm("decoder.norm", x), self._size, outputs)
        if ACTION in self._affine:
            centre, spread = map(self._constant, self._affine[ACTION])
            x = self._node("Add", self._node("Mul", x, spread), centre)
        self._graph.reshape(x, 1, config.chunk_size, outputs, name=ACTION)

    def _tokens(self) -> tuple[str, str]:
        """The encoder's input, and its position embedding."""
        config = self._config
        self._take("encoder_latent_input_proj.weight", self._size, config.latent_dim)  # times zero
        tokens = [self._constant(self._take("encoder_latent_input_proj.bias", self._size)[None])]
        for kind, key in config.vectors.items():
            (count,) = config.features[key].shape
            name = f"encoder_{kind}_state_input_proj"
            tokens.append(self._linear(name, self._normalised(key), count, self._size))
        learned = self._take("encoder_1d_feature_pos_embed.weight", len(tokens), self._size)
        places = [learned.astype(float)]
        if config.cameras:
            dilated = config.replace_final_stride_with_dilation
            backbone = ResNet(self._graph, self._weights, config.vision_backbone, dilated)
            maps = [backbone.map_size(*config.features[key].shape[1:]) for key in config.cameras]
            if (count := sum(map(math.prod, maps))) > MAX_TOKENS:
                problem = f"its images make {count} tokens, and the limit is {MAX_TOKENS}"
                raise InputError(f"{problem}; train on smaller ones", field="input_features")
            name = "encoder_img_feat_input_proj"
            weight = self._take(f"{name}.weight", self._size, backbone.channels, 1, 1)
            projection = [
                self._constant(a) for a in (weight, self._take(f"{name}.bias", self._size))
            ]
            for key, (rows, columns) in zip(config.cameras, maps, strict=True):
                features = self._node("Conv", backbone(self._normalised(key)), *projection)
                flat = self._graph.reshape(features, self._size, rows * columns)
                tokens.append(self._node("Transpose", flat, perm=[1, 0]))
                places.append(position_embedding(rows, columns, self._size))
        return self._node("Concat", *tokens, axis=0), self._constant(np.vstack(places))

    def _normalised(self, key: str) -> str:
        if key not in self._affine:
            return key
        shape = (-1, 1, 1) if key in self._config.cameras else (-1,)
        centre, spread = (self._constant(each.reshape(shape)) for each in self._affine[key])
        return self._node("Div", self._node("Sub", key, centre), spread)

    def _layer(self, name: str, x: str, places: str, memory: tuple[str, str] | None = None) -> str:
        """Self-attention, attention to the (keys, values) of any `memory`, and a perceptron.

        Each is a residual step: x + f(norm(x)) with `pre_norm`, otherwise norm(x + f(x)).
        """
        steps: list[Callable[[str], str]] = [
            partial(self._attend, f"{name}.self_attn", places, None)
        ]
        if memory:
            steps.append(partial(self._attend, f"{name}.multihead_attn", places, memory))
        steps.append(partial(self._perceptron, name))
        for at, step in enumerate(steps, 1):
            norm = partial(self._norm, f"{name}.norm{at}")
            if self._config.pre_norm:
                x = self._node("Add", x, step(norm(x)))
            else:
                x = norm(self._node("Add", x, step(x)))
        return x

    def _attend(self, name: str, places: str, memory: tuple[str, str] | None, x: str) -> str:
        """For each head of d columns, softmax(Q K^T / sqrt(d)) V."""
        size = self._size
        heads = self._config.n_heads
        placed = self._node("Add", x, places)
        keys, values = memory or (placed, x)
        weights = np.split(self._take(f"{name}.in_proj_weight", 3 * size, size), 3)
        biases = np.split(self._take(f"{name}.in_proj_bias", 3 * size), 3)

        def by_head(source: str, part: int, order: list[int]) -> str:
            projected = self._product(source, weights[part], biases[part])
            split = self._graph.reshape(projected, -1, heads, size // heads)
            return self._node("Transpose", split, perm=order)

        query = self._node(
            "Mul", by_head(placed, 0, [1, 0, 2]), self._constant((heads / size) ** 0.5)
        )
        scores = self._node("MatMul", query, by_head(keys, 1, [1, 2, 0]))
        attention = self._node("Softmax", scores, axis=-1)
        mixed = self._node("MatMul", attention, by_head(values, 2, [1, 0, 2]))
        joined = self._graph.reshape(self._node("Transpose", mixed, perm=[1, 0, 2]), -1, size)
        return self._linear(f"{name}.out_proj", joined, size, size)

    def _perceptron(self, name: str, x: str) -> str:
        hidden = self._config.dim_feedforward
        x = self._linear(f"{name}.linear1", x, self._size, hidden)
        if self._config.feedforward_activation == "gelu":  # x (1 + erf(x / sqrt 2)) / 2
            erf = self._node("Erf", self._node("Div", x, self._constant(math.sqrt(2))))
            x = self._node("Mul", x, self._node("Add", erf, self._constant(1)))
            x = self._node("Mul", x, self._constant(0.5))
        else:
            x = self._node("Relu", x)
        return self._linear(f"{name}.linear2", x, hidden, self._size)

    def _norm(self, name: str, x: str) -> str:
        parts = (self._take(f"{name}.{part}", self._size) for part in ("weight", "bias"))
        return self._node("LayerNormalization", x, *map(self._constant, parts), epsilon=NORM_EPS)

    def _linear(self, name: str, x: str, inputs: int, outputs: int) -> str:
        weight = self._take(f"{name}.weight", outputs, inputs)
        return self._product(x, weight, self._take(f"{name}.bias", outputs))

    def _product(self, x: str, weight: Singles, bias: Singles) -> str:
        return self._node("Gemm", x, self._constant(weight), self._constant(bias), transB=1)
