"""Proximal policy optimisation (PPO), with an asymmetric critic that sees privileged state.

The policy is Gaussian. The actor gives its mean, and a schedule its standard deviation.
"""

import enum
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from training.go2.conventions import EACH_JOINT, OBSERVATION, Mirror
from training.go2.networks import Perceptron
from training.go2.walking import PRIVILEGED, Outcome, Walking

HORIZON = 24  # ticks of each robot in an iteration
EPOCHS = 4
MINIBATCHES = 6
DISCOUNT = 0.975  # gamma
GAE_LAMBDA = 0.92
REWARD_SCALE = 0.1  # brings values to a few units
CLIP_RANGE = 0.2
IMITATION_LEARNING_RATE = 2e-3
# Each falls geometrically over a run, from the first value to the second.
TARGET_KL = (0.025, 0.004)  # KL of an iteration, which steers the actor's learning rate
CRITIC_LEARNING_RATE = (1e-3, 3e-4)


class ActorLoss(enum.Enum):
    """What the actor learns from. The critic always learns."""

    NONE = enum.auto()
    IMITATION = enum.auto()
    """Behaviour cloning of the task's expert. From rewards alone the actor would learn to stand,
    since exploration noise never lifts a foot."""
    PPO = enum.auto()


class Samples(NamedTuple):
    """The first axis of each is the sample."""

    observation: Tensor
    privileged: Tensor
    mean: Tensor
    """The actor's output when the action was drawn."""
    action: Tensor
    expert_action: Tensor
    advantage: Tensor
    value_target: Tensor


def geometric_schedule(first: float, last: float, fraction: float) -> float:
    """The value at this fraction of a run: first * (last / first)^fraction."""
    return first * math.pow(last / first, fraction)


class Ppo:
    def __init__(self, task: Walking) -> None:
        self._task = task
        self.actor = Perceptron(OBSERVATION, EACH_JOINT, last_gain=0.02)
        self.critic = Perceptron(PRIVILEGED, Mirror.of(1), last_gain=0.3)
        groups = [{"params": net.parameters()} for net in (self.actor, self.critic)]
        self._optimiser = torch.optim.Adam(groups, fused=True)
        self._learning_rate = 1e-4

    def iterate(
        self, action_std: float, fraction: float, actor_loss: ActorLoss
    ) -> dict[str, float]:
        """Collect samples, learn from them, and return figures. `fraction` of the run is done."""
        samples, figures = self._collect(action_std)
        actor, critic = self._optimiser.param_groups
        critic["lr"] = geometric_schedule(*CRITIC_LEARNING_RATE, fraction)
        actor["lr"] = (
            IMITATION_LEARNING_RATE if actor_loss is ActorLoss.IMITATION else self._learning_rate
        )
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(samples.action)).chunk(MINIBATCHES):
                self._learn(Samples(*(part[rows] for part in samples)), action_std, actor_loss)
        if actor_loss is ActorLoss.PPO:
            with torch.no_grad():
                kl = _negative_log_likelihood(
                    self.actor(samples.observation), samples.mean, action_std
                ).mean()
            ratio = geometric_schedule(*TARGET_KL, fraction) / max(float(kl), 1e-9)
            self._learning_rate = min(self._learning_rate * min(max(ratio**0.3, 0.6), 1.2), 3e-3)
        return figures

    @torch.no_grad()
    def _collect(self, action_std: float) -> tuple[Samples, dict[str, float]]:
        task = self._task
        ticks = []
        outcomes = []
        for _ in range(HORIZON):
            observation = torch.from_numpy(task.observation).float()
            mean = self.actor(observation)
            action = mean + action_std * torch.randn_like(mean)
            privileged = torch.from_numpy(task.privileged).float()
            expert_action = torch.from_numpy(task.expert_action()).float()
            ticks.append((observation, privileged, mean, action, expert_action))
            outcomes.append(task.step(action.numpy()))
        columns = [torch.stack(column) for column in zip(*ticks, strict=True)]
        last = torch.from_numpy(task.privileged).float()
        values = self.critic(torch.cat([columns[1], last[None]]))[..., 0]

        advantages = _advantages(outcomes, values)
        advantage = advantages[:-1]
        value_target = (advantages + values)[:-1]
        columns += [(advantage - advantage.mean()) / (advantage.std() + 1e-8), value_target]
        figures = {k: sum(o.figures[k] for o in outcomes) / HORIZON for k in outcomes[0].figures}
        return Samples(*(column.flatten(0, 1) for column in columns)), figures

    def _learn(self, batch: Samples, action_std: float, actor_loss: ActorLoss) -> None:
        """One gradient step on the critic's squared error plus the actor's loss.

        PPO's loss is the clipped surrogate, for the advantage A and the likelihood ratio r:

            L = -mean(min(r A, clip(r, 1 - CLIP_RANGE, 1 + CLIP_RANGE) A))
        """
        loss = (self.critic(batch.privileged)[:, 0] - batch.value_target).square().mean()
        if actor_loss is ActorLoss.IMITATION:
            loss = loss + (self.actor(batch.observation) - batch.expert_action).square().mean()
        elif actor_loss is ActorLoss.PPO:
            old = _negative_log_likelihood(batch.action, batch.mean, action_std)
            new = _negative_log_likelihood(batch.action, self.actor(batch.observation), action_std)
            ratio = (old - new).exp()
            clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
            loss = loss - torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        self._optimiser.zero_grad()
        loss.backward()
        for network in (self.actor, self.critic):
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        self._optimiser.step()


def _advantages(outcomes: list[Outcome], values: Tensor) -> Tensor:
    """Generalised advantage estimation (GAE). `values` and the result are (ticks + 1, robots).

        delta_t = r_t + gamma V_{t+1} - V_t
        A_t     = delta_t + gamma lambda A_{t+1}

    The recursion stops at an episode's end. After a fall, V_{t+1} is 0. After a timeout, V_t
    stands in for it, as the next state belongs to a new episode.
    """
    advantages = torch.zeros_like(values)
    for tick, outcome in reversed(list(enumerate(outcomes))):
        reward, fell, ended = (torch.from_numpy(part) for part in outcome[:3])
        next_value = torch.where(ended, values[tick] * ~fell, values[tick + 1])
        td_error = REWARD_SCALE * reward.float() + DISCOUNT * next_value - values[tick]
        advantages[tick] = td_error + DISCOUNT * GAE_LAMBDA * ~ended * advantages[tick + 1]
    return advantages


def _negative_log_likelihood(action: Tensor, mean: Tensor, action_std: float) -> Tensor:
    """|action - mean|^2 / (2 std^2), without its constant term.

    For two means in place of an action and a mean, it is the KL divergence of their Gaussians.
    """
    return ((action - mean) / action_std).square().sum(dim=-1) / 2
