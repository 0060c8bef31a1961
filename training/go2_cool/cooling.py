"""The task: go2_walk's, with hot motors, and with the actions added to the frozen base's."""

import numpy as np
import torch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.sim.world import World
from training.go2 import conventions as go2
from training.go2 import rewards, walking
from training.go2.conventions import Mirror
from training.go2.networks import Perceptron
from training.go2.walking import Outcome, Walking
from training.go2_cool.actor import COOL, EACH_MOTOR, LIMIT, WEIGHT_GAIN, engagement, heat_weights

ACTION_STD = 1.5  # of the base's action, as the residual observes it
HOTTEST = 82.0  # C at the start of an episode, at most
ONE_HOT = 0.3  # of episodes, in which one motor is far hotter than the rest
CRUISING = 0.35  # of commands, which are a steady walk ahead: what a robot does for minutes on end
CRUISE = (0.3, 0.8)  # m/s
ANY_MOTOR = 0.03  # added to each motor's weight, so that none is heated for nothing
SQUARED_TORQUE = 60.0  # (N m)^2, summed with the heat weights, that costs a reward of 1
# A slower walk is cooler. The first holds the speed, and the second offsets that pull.
SPEED_COST = 10.0  # cost of a squared error in mean velocity
SPEED_BONUS, MAX_OVERSPEED = 1.3, 0.15  # reward for each m/s beyond the command, and up to how many
# The base's costs are scaled by these, which frees the stance and the timing of a step.
WEIGHTS = {"height": 0, "torque": 0, "lift": 0.4, "schedule": 0.3, "place": 0.15, "hips": 0.3}
WEIGHTS |= {"tilt": 0.6, "limits": 3}  # a straight knee is cool, but at its stop

TALLER = np.tile([0.0, -0.225, 0.45], 4)  # rad from the pose, with the feet still under the hips
STRIDE = 0.78  # of the command, as the same swing of a longer leg goes further

PRIVILEGED = Mirror.joined([walking.PRIVILEGED, go2.EACH_JOINT, EACH_MOTOR, Mirror.of(1, 1)])


def _columns(name: str) -> Indices:
    """Where a term is in the base's observation."""
    names = [term.name for term in go2.TERMS for _ in range(term.history * len(term.mirror.sign))]
    return np.flatnonzero(np.array(names) == name)


_POSES, _ACTIONS, _COMMAND = map(_columns, ("joint_pos_rel", "last_action", "command"))


class Cooling(Walking):
    def __init__(self, base: Perceptron, world: World, count: int, threads: int, seed: int) -> None:
        self._base = base
        super().__init__(world, count, threads, seed)
        if not self.plant.draw["joints.copper_loss"].all():
            problem = "is needed for every joint, as heat is what the residual learns from; add it"
            raise InputError(problem, file=world.path, field="joints.copper_loss")

    def step(self, action: Floats) -> Outcome:
        """reward = the base's + 1.5 - sum_j w_j torque_j^2 / SQUARED_TORQUE + a speed bonus."""
        exact = self.plant.exact
        draw = self.plant.draw
        before = exact.joint_temperature.copy()
        wanted = self.command[:, :2].copy()
        weights = heat_weights(torch.from_numpy(before)).numpy() + ANY_MOTOR
        outcome = super().step(self._base_action + np.clip(action, -LIMIT, LIMIT))
        # From the warming, as the torque at a tick's end would miss a spike inside it.
        cooling = (before - draw["ambient_temperature"][:, None]) / draw["joints.cooling_time"]
        warming = (exact.joint_temperature - before) * go2.RATE
        watts = (warming + cooling) * draw["joints.heat_capacity"]
        heat = (weights * watts / draw["joints.copper_loss"]).sum(axis=1) / SQUARED_TORQUE
        heat = np.where(outcome.ended, 1.0, heat)  # those have new temperatures
        along = wanted / np.maximum(np.linalg.norm(wanted, axis=1, keepdims=True), CRUISE[0])
        ahead = ((self._mean_twist[:, :2] - wanted) * along).sum(axis=1) * ~outcome.ended
        speed_bonus = SPEED_BONUS * ahead.clip(-MAX_OVERSPEED, MAX_OVERSPEED)
        # Heat is subtracted, as an exponential would flatten an impact.
        # The 1.5 keeps falls from paying.
        reward = np.where(outcome.fell, walking.FALL, outcome.reward + 1.5 - heat + speed_bonus)
        figures = outcome.figures | {"heat": float(heat.mean()), "ahead": float(ahead.mean())}
        return outcome._replace(reward=reward, figures=figures)

    def expert_action(self) -> Floats:
        """What the base would do if its pose were taller, minus what it does."""
        taller = TALLER * engagement(torch.from_numpy(self.state.joint_temperature)).numpy()
        seen = self._base_observation.copy()
        for columns, shift in ((_POSES, taller), (_ACTIONS, taller / go2.ACTION_SCALE)):
            seen[:, columns] -= np.tile(shift, len(columns) // len(TALLER)) / go2.STD[columns]
        seen[:, _COMMAND] *= 1 - (1 - STRIDE) * taller[:, -1:] / TALLER[-1]
        wanted = self._act(seen) + taller / go2.ACTION_SCALE
        return np.clip(wanted - self._base_action, -LIMIT, LIMIT)

    @torch.no_grad()
    def _act(self, observation: Floats) -> Floats:
        return self._base(torch.from_numpy(observation).float()).numpy()

    def _costs(self, motion: rewards.Motion) -> dict[str, Floats]:
        costs = {name: WEIGHTS.get(name, 1) * cost for name, cost in super()._costs(motion).items()}
        return costs | {
            "lag": SPEED_COST * np.square(self._mean_twist - self.command)[:, :2].sum(axis=1)
        }

    def _begin(self, ids: Indices) -> None:
        """Minutes of heating are skipped: each episode starts at temperatures of its own."""
        super()._begin(ids)
        random = self._random
        count = len(ids)
        # As after a walk: the knees are hottest, and the front ones more often than not.
        warmth = random.uniform(0.05, 0.85, (count, 4, 3)) ** 2
        cooler = random.random((count, 4)) * [0.2, 0.2, 0.45, 0.45]
        warmth[..., 2] = 1 - cooler + cooler.min(axis=1, keepdims=True)
        warmth = warmth.reshape(count, -1)
        lone = np.flatnonzero(random.random(count) < ONE_HOT)
        warmth[lone] *= random.uniform(0.3, 0.8, (len(lone), 1))
        part = random.choice(3, len(lone), p=[0.2, 0.1, 0.7])
        warmth[lone, 3 * random.integers(4, size=len(lone)) + part] = 1.0
        ambient = self.plant.draw["ambient_temperature"][ids, None]
        hottest = random.uniform(COOL, HOTTEST, (count, 1))
        self.plant.exact.joint_temperature[ids] = ambient + warmth * (hottest - ambient)

    def _draw_commands(self, ids: Indices) -> None:
        super()._draw_commands(ids)
        cruising = ids[self._random.random(len(ids)) < CRUISING]
        self.command[cruising] = np.outer(self._random.uniform(*CRUISE, len(cruising)), [1, 0, 0])

    def _observe(self, motion: rewards.Motion) -> None:
        super()._observe(motion)
        self._base_action = self._act(self.observation)
        self._base_observation = self.observation
        action = self._base_action / ACTION_STD
        temperatures = self.state.joint_temperature
        self.observation = np.hstack([self._base_observation, action, temperatures])
        exact = torch.from_numpy(self.plant.exact.joint_temperature)
        load = self.plant.draw["bodies.added_mass"][:, :1] / 2 - 1
        heat = WEIGHT_GAIN * heat_weights(exact).numpy(), engagement(exact).numpy()
        self.privileged = np.hstack([self.privileged, action, *heat, load])
