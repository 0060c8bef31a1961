"""torchvision's ResNet up to its last feature map, with frozen batch normalisation."""

import math
from typing import NamedTuple

import numpy as np

from simreal_deploy.importers.lerobot.graph_builder import GraphBuilder
from simreal_deploy.importers.lerobot.tensors import Weights

NORM_EPS = 1e-5
STEM = 64  # channels
BLOCKS = {
    "resnet18": (2, 2, 2, 2),
    "resnet34": (3, 4, 6, 3),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
    "resnet152": (3, 8, 36, 3),
}
_BASIC = ("resnet18", "resnet34")  # the others have bottleneck blocks


class _Convolution(NamedTuple):
    weight: str
    bias: str
    size: int
    stride: int
    dilation: int


class _Block(NamedTuple):
    main: list[_Convolution]
    shortcut: _Convolution | None


class ResNet:
    """Its weights are stored once, however many cameras it is applied to."""

    def __init__(self, graph: GraphBuilder, weights: Weights, kind: str, dilated: bool) -> None:
        """With `dilated`, the last stage keeps its resolution and dilates its kernels instead."""
        self._graph = graph
        self._weights = weights
        self._basic = kind in _BASIC
        self._stride = 16 if dilated else 32
        self._stem = self._convolution("conv1", "bn1", 3, STEM, 7, stride=2)
        self.channels = STEM
        """Of the feature map."""
        self._blocks = []
        for stage, count in enumerate(BLOCKS[kind]):
            dilates = dilated and stage == 3
            for at in range(count):
                stride = 2 if stage and not at and not dilates else 1
                dilation = 2 if dilates and at else 1
                name = f"layer{stage + 1}.{at}"
                self._blocks.append(self._block(name, STEM << stage, stride, dilation))

    def _block(self, name: str, width: int, stride: int, dilation: int) -> _Block:
        if self._basic:
            layers = [(width, 3, stride, 1), (width, 3, 1, 1)]
        else:
            layers = [(width, 1, 1, 1), (width, 3, stride, dilation), (4 * width, 1, 1, 1)]
        before = self.channels
        main = []
        for at, layer in enumerate(layers, 1):
            names = f"{name}.conv{at}", f"{name}.bn{at}"
            main.append(self._convolution(*names, self.channels, *layer))
            self.channels = layer[0]
        if stride == 1 and before == self.channels:
            return _Block(main, None)
        names = f"{name}.downsample.0", f"{name}.downsample.1"
        return _Block(main, self._convolution(*names, before, self.channels, 1, stride))

    def _convolution(
        self,
        name: str,
        norm: str,
        inputs: int,
        outputs: int,
        size: int,
        stride: int,
        dilation: int = 1,
    ) -> _Convolution:
        """With its norm folded in: g = gamma / sqrt(var + eps), W' = g W, b' = beta - g mean."""
        weight = self._weights.take(f"backbone.{name}.weight", outputs, inputs, size, size)
        gamma, beta, mean, variance = (
            self._weights.take(f"backbone.{norm}.{part}", outputs).astype(float)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + NORM_EPS)
        folded = self._graph.constant(weight * gain[:, None, None, None])
        return _Convolution(
            folded, self._graph.constant(beta - gain * mean), size, stride, dilation
        )

    def map_size(self, height: int, width: int) -> tuple[int, int]:
        """The rows and columns of the feature map of such an image."""
        return math.ceil(height / self._stride), math.ceil(width / self._stride)

    def __call__(self, image: str) -> str:
        """From [1, 3, H, W] to [1, channels, rows, columns]."""
        node = self._graph.node
        x = node("Relu", self._apply(self._stem, image))
        x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for main, shortcut in self._blocks:
            skip = self._apply(shortcut, x) if shortcut else x
            for convolution in main[:-1]:
                x = node("Relu", self._apply(convolution, x))
            x = node("Relu", node("Add", self._apply(main[-1], x), skip))
        return x

    def _apply(self, layer: _Convolution, x: str) -> str:
        return self._graph.node(
            "Conv",
            x,
            layer.weight,
            layer.bias,
            kernel_shape=[layer.size] * 2,
            strides=[layer.stride] * 2,
            dilations=[layer.dilation] * 2,
            pads=[layer.dilation * (layer.size // 2)] * 4,
        )
