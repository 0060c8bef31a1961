"""A short walk in the simulator, to choose among readings. It proves none of them right."""

import copy
import dataclasses
import math
import shutil
from pathlib import Path

import numpy as np

from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.finishing import finish
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.meters import Meters
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

SPEED = 0.5  # m/s
DURATION = 3.0  # s
TURN_WEIGHT = 0.5  # m/s that count as one rad/s


def trial_policy(draft: Draft, robot: Robot, folder: Path) -> Policy:
    """The policy that the draft would give. `folder` takes copies of its networks."""
    changed = ("joints", "held_joints", "command", "observations", "encoders", "action", "motion")
    parts = {name: getattr(draft, name) for name in (*changed, "assumptions")}
    finished = dataclasses.replace(draft, **copy.deepcopy(parts))
    finish(finished, robot)
    for name, path in finished.bundled_files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
    contract = parse(Contract, finished.document() | {"sha256": {}})
    return Policy(
        Bundle(folder, contract, saved=False), robot, plugins=draft.overrides.plugin or ()
    )


def can_walk(policy: Policy) -> bool:
    """Whether a trial says anything of this policy."""
    return policy.robot.floating and policy.contract.command.kind == "twist" and not policy.inputs


def tracking_error(policy: Policy) -> float:
    """(|v - command| + TURN_WEIGHT |wz|) / |command| on a straight walk; infinite after a fall."""
    speed = float(np.clip(SPEED, *policy.command_range[:, 0])) or SPEED
    commands = np.array([[speed, 0.0, 0.0]])
    subject = PolicyUnderTest(Sources(policy.bundle.folder, policy.robot.path), policy)
    rollout = BatchRollout(subject, World.load(None), [(0, 0)])
    ticks = round(DURATION / rollout.plant.period)
    meters = Meters(rollout, ticks, None)
    with np.errstate(all="ignore"):
        for _ in range(ticks):
            if rollout.tick(commands):
                return math.inf
            meters.take()
    vx, vy, wz = meters.episode(0, 0, commands[0]).mean_velocity
    return (math.hypot(vx - speed, vy) + TURN_WEIGHT * abs(wz)) / abs(speed)
