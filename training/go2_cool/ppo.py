"""go2_walk's PPO, with the residual as its actor."""

import torch

from training.go2.conventions import Mirror
from training.go2.networks import Perceptron
from training.go2.ppo import Ppo
from training.go2_cool.actor import Actor
from training.go2_cool.cooling import PRIVILEGED, Cooling


class ResidualPpo(Ppo):
    actor: Actor

    def __init__(self, task: Cooling) -> None:
        super().__init__(task)
        self.actor = Actor()
        self.critic = Perceptron(PRIVILEGED, Mirror.of(1), last_gain=0.3)
        groups = [{"params": net.parameters()} for net in (self.actor, self.critic)]
        self._optimiser = torch.optim.Adam(groups, fused=True)
