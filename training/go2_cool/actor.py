"""The residual network. It is silent while every motor is cool."""

import torch
from torch import Tensor

from training.go2.conventions import EACH_JOINT, OBSERVATION, Mirror
from training.go2.networks import Perceptron

LIMIT = 3.0  # of the residual, in the base's actions: 0.75 rad
COOL, WARM = 35.0, 45.0  # C of the hottest motor, between which the residual fades in
SOFTMAX_SCALE = 8.0  # K by which a motor is hotter than another, to matter e times as much
WEIGHT_GAIN = 4.0  # brings a weight to about 1

EACH_MOTOR = Mirror.of_legs(1, 1, 1)
INPUTS = Mirror.joined([OBSERVATION, EACH_JOINT, EACH_MOTOR])


def engagement(temperatures: Tensor) -> Tensor:
    """(count, 1) the gate on the residual: clip((max T - COOL) / (WARM - COOL), 0, 1)."""
    return ((temperatures.amax(dim=-1, keepdim=True) - COOL) / (WARM - COOL)).clamp(0.0, 1.0)


def heat_weights(temperatures: Tensor) -> Tensor:
    """(count, 12) softmax(T / SOFTMAX_SCALE): the gradient of a soft maximum of temperature."""
    return torch.softmax(temperatures / SOFTMAX_SCALE, dim=-1)


class Actor(Perceptron):
    """Takes the base's observation, the base's action and the temperatures in C, end to end."""

    def __init__(self) -> None:
        super().__init__(INPUTS, EACH_JOINT, last_gain=0.02)

    def forward(self, values: Tensor) -> Tensor:
        motors = len(EACH_MOTOR.sign)
        body = values[..., :-motors]
        temperatures = values[..., -motors:]
        features = torch.cat([body, WEIGHT_GAIN * heat_weights(temperatures)], dim=-1)
        return engagement(temperatures) * super().forward(features)
