"""Runs in the world `realistic`, each with one fault planted or none."""

import copy
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.provenance import ROBOT_FOLDER, keep_bundle, keep_robot
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from support.rollout_bag import record_fleet

FAULTS = {
    "policy": ("command", "inputs", "saturation", "oscillation"),
    "simulator": ("payload", "friction", "slip"),
    "perception": ("imu_misaligned", "imu_drift", "encoder_offset", "frozen", "noise"),
    "control": ("delay", "loss", "jitter", "weak_motor", "hot_motor"),
}
GOAL_TIME = 1.0  # s for which an arm keeps a goal
TWIST_TIME = 3.0  # s for which a walker keeps a command


class Planted(NamedTuple):
    kind: str
    joint: str | None
    size: float


def possible(subject, kind):
    """Whether the robot and the policy have the part that this fault is in."""
    if kind == "command":
        return bool(subject.policy.contract.command.ranges)
    if kind == "inputs":
        return "joint_vel" in subject.policy.needs
    return subject.robot.floating or kind not in ("slip", "imu_misaligned", "imu_drift")


def record_run(folder, subject, kind, seed, duration=6.0, joint=None, scale=1.0):
    """Writes the bag, and gives what was planted. The kind `healthy` plants nothing.

    `scale` multiplies the fault's size. A frozen encoder and a hot motor have none.
    """
    run = _Run(subject, seed, duration, joint, scale)
    with tempfile.TemporaryDirectory() as scratch:
        run.scratch = Path(scratch)
        joint, size = getattr(run, kind)()
        rollout = BatchRollout(run.subject, parse(World, run.world), [seed])
        record_fleet(folder, run.subject, rollout, run.commands, duration, run.meddle)
    return Planted(kind, joint, float(size))


class _Run:
    """A method for each fault, which draws its size, and gives that with its joint."""

    def __init__(self, subject, seed, duration, joint, scale):
        self.scale = scale
        self.subject = subject
        self.robot = subject.robot
        self.seed = seed
        self.random = np.random.default_rng(seed)
        self.duration = duration
        self.draw = self.random.uniform
        self.world = copy.deepcopy(World.load("realistic").content())
        pieces = round(duration / (TWIST_TIME if self.robot.floating else GOAL_TIME))
        self.commands = Commands(subject.policy).of(seed, range(max(pieces, 1)))
        self.meddle = lambda rollout: None
        self.model = model = self.robot.source.model
        names = [each.name for each in subject.policy.contract.joints]
        if self.robot.floating:
            dofs = {dof for foot in find_feet(self.robot) for dof in foot.dofs}
            names = [name for name in names if model.joint(name).dofadr[0] in dofs]
        self.joint = joint or str(self.random.choice(names))
        self.index = self.robot.index(self.joint)
        self.sign = self.random.choice([-1, 1])

    def sized(self, low, high):
        return self.scale * self.draw(low, high)

    def healthy(self):
        return None, 0.0

    def command(self):
        low, high = self.subject.policy.command_range[:, :3]
        axis = self.random.integers(3)
        size = 1 + self.sized(0.3, 1.0)
        self.commands[:, axis] = ((low + high) / 2 + self.sign * size * (high - low) / 2)[axis]
        return None, size

    def inputs(self):
        """A scale retyped wrongly."""
        size = self.sized(5, 20)
        bundle = self.scratch / "bundle"
        keep_bundle(self.subject.policy.bundle, bundle)
        content = yaml.safe_load((bundle / "policy.yaml").read_text())
        for spec in content["observations"].values():
            for term in spec["terms"]:
                if isinstance(term, dict) and term["term"] == "joint_vel":
                    term["scale"] = (size * np.array(term.get("scale", 1.0))).tolist()
        (bundle / "policy.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        self.subject = PolicyUnderTest(self.subject.sources._replace(bundle=bundle))
        return None, size

    def saturation(self):
        """The hardest-working joint is limited to a fraction of its RMS torque in a healthy run."""
        rollout = BatchRollout(self.subject, parse(World, self.world), [self.seed])
        torques = []
        while rollout.time < 1.5:
            rollout.tick(self.commands[:1])
            torques.append(rollout.state.joint_torque[0].copy())
        usual = np.sqrt(np.square(torques).mean(axis=0))
        size = 1 - self.scale * (1 - self.draw(0.5, 0.9))
        joint = self.robot.joint_names[usual.argmax()]
        keep_robot(self.robot, self.scratch)
        file = self.scratch / ROBOT_FOLDER / "robot.yaml"
        content = yaml.safe_load(file.read_text())
        content.setdefault("joints", {})[joint] = {"max_torque": float(size * usual.max())}
        file.write_text(yaml.safe_dump(content, sort_keys=False))
        self.subject = PolicyUnderTest(Sources(self.subject.sources.bundle, file))
        return joint, size

    def oscillation(self):
        """One output of the policy rings."""
        size = self.sized(0.15, 0.3)
        pace = 2 * np.pi * self.draw(10, 20)
        self.subject = PolicyUnderTest(self.subject.sources)
        policy = self.subject.policy_for(1)
        step = policy.step

        def ringing(state, command):
            motors = step(state, command)
            motors.target_pos[self.index] += size * np.sin(pace * state.time)
            return motors

        policy.step = ringing
        return self.joint, size

    def payload(self):
        """On a walker's base, or an arm's last link but its jaw."""
        size = self.sized(0.25, 0.5)
        body = "base"
        if not self.robot.floating:
            body = self.model.body(self.model.jnt_bodyid[self.robot.joint_ids[-2]]).name
        mass = size * self.model.body_subtreemass[self.robot.root_body]
        self.world["bodies"].setdefault(body, {})["added_mass"] = float(mass)
        return None, size

    def friction(self):
        size = self.sized(0.06, 0.12)
        own = self.model.joint(self.joint).frictionloss[0]
        self._joint(friction=own + size * self.robot.max_torque[self.index])
        return self.joint, size

    def slip(self):
        return self._top("ground_friction", self.draw(0.08, 0.2) / self.scale)

    def imu_misaligned(self):
        size = self.sized(0.1, 0.25)
        axis = self.random.normal(size=3)
        self.world["imu"]["rotation_error"] = (size * axis / np.linalg.norm(axis)).tolist()
        return None, size

    def imu_drift(self):
        size = self.sized(0.03, 0.08)
        axis = self.random.normal(size=3)
        self.world["imu"]["drift"] = (size * axis / np.linalg.norm(axis)).tolist()
        return None, size

    def encoder_offset(self):
        size = self.sign * self.sized(0.15, 0.3)
        self._joint(encoder_offset=size)
        return self.joint, size

    def frozen(self):
        """The reported position stops, and the speed reads zero. The motor's own loop goes on."""
        start = self.draw(0.2, 0.6) * self.duration
        kept = []

        def freeze(rollout):
            if rollout.time >= start:
                kept.append(kept[0] if kept else rollout.state.joint_pos[0, self.index])
                rollout.state.joint_pos[0, self.index] = kept[0]
                rollout.state.joint_vel[0, self.index] = 0.0

        self.meddle = freeze
        return self.joint, start

    def noise(self):
        which = self.random.integers(2 + self.robot.floating)
        size = self.sized(1, 3)
        if which == 2:
            self.world["imu"]["gyro_noise"] = 0.2 * size
            return None, 0.2 * size
        key, least = (("position_noise", 0.01), ("velocity_noise", 1.5))[which]
        self._joint(**{key: least * size})
        return self.joint, least * size

    def delay(self):
        key = self.random.choice(["command_delay", "state_delay"])
        return self._top(key, self.sized(0.03, 0.06))

    def loss(self):
        if self.sign > 0:
            return self._top("command_loss", self.sized(0.7, 0.9))
        return self._top("state_loss", self.sized(0.3, 0.6))

    def jitter(self):
        return self._top("command_jitter", self.sized(0.03, 0.06))

    def weak_motor(self):
        size = 1 - self.scale * (1 - self.draw(0.4, 0.65))
        self._joint(strength=size)
        return self.joint, size

    def hot_motor(self):
        size = self.robot.max_temperature[self.index] + self.draw(-8, 4)
        self._joint(temperature=size)
        return self.joint, size

    def _top(self, key, size):
        self.world[str(key)] = size
        return None, size

    def _joint(self, **values):
        self.world["joints"][self.joint] = {key: float(each) for key, each in values.items()}
