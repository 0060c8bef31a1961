"""Proximal policy optimisation, with a critic that sees the truth."""

import enum
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from training.go2.conventions import EACH_JOINT, OBSERVATION, Mirror
from training.go2.networks import Perceptron
from training.go2.walking import PRIVILEGED, Walking

HORIZON = 24  # ticks of each robot in an iteration
EPOCHS = 4
MINIBATCHES = 6
DISCOUNT = 0.975
TRACE_DECAY = 0.92
REWARD_SCALE = 0.1  # brings values to a few units
CLIP = 0.2
HINT_RATE = 2e-3
# Each falls geometrically over a run, from the first value to the second.
DIVERGENCE = (0.025, 0.004)  # KL of an iteration, which steers the actor's learning rate
CRITIC_RATE = (1e-3, 3e-4)


class Lesson(enum.Enum):
    """What the actor learns from. The critic always learns."""

    NOTHING = enum.auto()
    HINT = enum.auto()
    """The open-loop trot. From rewards alone it learns to stand: noise never lifts a foot."""
    REWARD = enum.auto()


class Samples(NamedTuple):
    observation: Tensor
    privileged: Tensor
    mean: Tensor
    action: Tensor
    hint: Tensor
    advantage: Tensor
    target: Tensor


def between(first: float, last: float, progress: float) -> float:
    return first * math.pow(last / first, progress)


class Ppo:
    def __init__(self, task: Walking) -> None:
        self._task = task
        self.actor = Perceptron(OBSERVATION, EACH_JOINT, last_gain=0.02)
        self.critic = Perceptron(PRIVILEGED, Mirror.of(1), last_gain=0.3)
        groups = [{"params": net.parameters()} for net in (self.actor, self.critic)]
        self._optimiser = torch.optim.Adam(groups, fused=True)
        self._rate = 1e-4

    def iterate(self, noise: float, progress: float, lesson: Lesson) -> dict[str, float]:
        """`noise` is the actions' standard deviation; `progress` runs from 0 to 1."""
        samples, figures = self._collect(noise)
        actor, critic = self._optimiser.param_groups
        critic["lr"] = between(*CRITIC_RATE, progress)
        actor["lr"] = HINT_RATE if lesson is Lesson.HINT else self._rate
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(samples.action)).chunk(MINIBATCHES):
                self._learn(Samples(*(part[rows] for part in samples)), noise, lesson)
        if lesson is Lesson.REWARD:
            with torch.no_grad():
                moved = _surprise(self.actor(samples.observation), samples.mean, noise).mean()
            shortfall = between(*DIVERGENCE, progress) / max(float(moved), 1e-9)
            self._rate = min(self._rate * min(max(shortfall**0.3, 0.6), 1.2), 3e-3)
        return figures

    @torch.no_grad()
    def _collect(self, noise: float) -> tuple[Samples, dict[str, float]]:
        task = self._task
        ticks = []
        outcomes = []
        for _ in range(HORIZON):
            observation = torch.from_numpy(task.observation).float()
            mean = self.actor(observation)
            action = mean + noise * torch.randn_like(mean)
            privileged, hint = (torch.from_numpy(a).float() for a in (task.privileged, task.hint()))
            ticks.append((observation, privileged, mean, action, hint))
            outcomes.append(task.step(action.numpy()))
        columns = [torch.stack(column) for column in zip(*ticks, strict=True)]
        last = torch.from_numpy(task.privileged).float()
        values = self.critic(torch.cat([columns[1], last[None]]))[..., 0]

        advantages = torch.zeros_like(values)
        for tick, outcome in reversed(list(enumerate(outcomes))):
            reward, fell, ended = (torch.from_numpy(part) for part in outcome[:3])
            # Where only the clock ran out, the state's own value stands for what would follow.
            ahead = torch.where(ended, values[tick] * ~fell, values[tick + 1])
            error = REWARD_SCALE * reward.float() + DISCOUNT * ahead - values[tick]
            advantages[tick] = error + DISCOUNT * TRACE_DECAY * ~ended * advantages[tick + 1]
        advantage = advantages[:-1]
        target = (advantages + values)[:-1]
        columns += [(advantage - advantage.mean()) / (advantage.std() + 1e-8), target]
        figures = {k: sum(o.figures[k] for o in outcomes) / HORIZON for k in outcomes[0].figures}
        return Samples(*(column.flatten(0, 1) for column in columns)), figures

    def _learn(self, batch: Samples, noise: float, lesson: Lesson) -> None:
        loss = (self.critic(batch.privileged)[:, 0] - batch.target).square().mean()
        if lesson is Lesson.HINT:
            loss = loss + (self.actor(batch.observation) - batch.hint).square().mean()
        elif lesson is Lesson.REWARD:
            before = _surprise(batch.action, batch.mean, noise)
            ratio = (before - _surprise(batch.action, self.actor(batch.observation), noise)).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            loss = loss - torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        self._optimiser.zero_grad()
        loss.backward()
        for network in (self.actor, self.critic):
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        self._optimiser.step()


def _surprise(action: Tensor, mean: Tensor, noise: float) -> Tensor:
    """The negative log-likelihood, but for a constant. Of two means, it is their KL divergence."""
    return ((action - mean) / noise).square().sum(dim=-1) / 2
