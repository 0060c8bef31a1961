"""A lab: policies on tiny robots, their traces on made-up states, and what is inferred of them."""

import itertools

import numpy as np
import pytest
import yaml
from onnx import helper
from scipy.signal import lfilter
from support import bundles

from simreal_deploy import Policy, RobotState
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.signals import Signals
from simreal_deploy.traces.writer import TraceWriter

TICKS = 300
BASE = ("base_quat", "base_ang_vel", "base_lin_vel", "base_lin_acc")


class Lab:
    def __init__(self, folder, robot):
        self.robot = robot
        self._folder = folder
        self._count = itertools.count()

    def path(self, suffix=""):
        return self._folder / f"made{next(self._count)}{suffix}"

    def policy(self, terms=(), state=None, seed=0, **keys):
        """Around a random network that fits. `state` names recurrent inputs and their outputs."""
        keys = {
            "rate": 50,
            "joints": [
                {"name": name, "default": 0.1 * place - 0.3, "kp": 20 + place, "kd": 0.5}
                for place, name in enumerate(self.robot.joint_names)
            ],
            "command": {"kind": "twist"},
            "observations": {"obs": {"terms": list(terms)}},
            "action": {"groups": [{"type": "position", "scale": 0.25}]},
            "network": {"state": state or {}},
            **keys,
        }
        folder = self.path()
        contract = Contract(format=1, sha256={}, **keys)
        outputs = len(contract.action_names)
        random = np.random.default_rng(seed)
        signals = Signals(contract.conventions, self.robot)
        sizes = {name: Observation(s, signals).size for name, s in contract.observations.items()}
        sizes |= dict.fromkeys(state or {}, 4)
        width = sum(sizes.values())
        hidden = 16
        weights = {
            "first": random.normal(size=(width, hidden)) * 0.5 / np.sqrt(width),
            "actions_weights": random.normal(size=(hidden, outputs)) * 0.5,
        }
        weights |= {
            f"{n}_weights": random.normal(size=(hidden, 4)) / 3 for n in (state or {}).values()
        }
        results = {"actions": outputs} | dict.fromkeys((state or {}).values(), 4)
        nodes = [
            helper.make_node("Concat", list(sizes), ["all"], axis=1),
            helper.make_node("MatMul", ["all", "first"], ["sums"]),
            helper.make_node("Tanh", ["sums"], ["hidden"]),
            *(helper.make_node("MatMul", ["hidden", f"{n}_weights"], [n]) for n in results),
        ]
        bundles.write_graph(folder / "policy.onnx", nodes, sizes, results, weights)
        return Policy.load(bundles.write_bundle(folder, self.robot, **keys), self.robot)

    def states(self, policy, seed=0):
        """Smooth random motion, and commands that twice fall to zero."""
        random = np.random.default_rng(seed)
        joints = len(self.robot.joint_names)

        def wander(width, size):
            return size * lfilter([0.6], [1, -0.8], random.normal(size=(TICKS, width)), axis=0)

        sizes = {"joint_pos": (joints, 0.4), "joint_vel": (joints, 3), "joint_torque": (joints, 2)}
        sizes |= dict.fromkeys(BASE[1:], (3, 1))
        rows = {key: wander(*size) for key, size in sizes.items()}
        quat = wander(4, 0.2) + np.array([1, 0, 0, 0])
        rows["base_quat"] = quat / np.linalg.norm(quat, axis=1, keepdims=True)
        command = wander(len(policy.contract.command.names), 0.5)
        if command.size:
            command[:, 0] += 0.3 * np.sign(command[:, 0])
        for start in (random.integers(60, 90), random.integers(170, 200)):
            command[start : start + random.integers(10, 30)] = 0.0
        rows |= {f"input.{name}": wander(size, 1) for name, size in policy.inputs.items()}
        return rows | {"command": command}

    def log(self, policy, rows=None, first=0, edit=None):
        """The path of a trace, from tick `first` on. `edit` changes its arrays in place."""
        rows = rows or self.states(policy)
        state = RobotState.zeros(self.robot)
        order = list(range(len(self.robot.joint_names)))[::-1]
        names = [self.robot.joint_names[index] for index in order]
        writer = None
        path = self.path(".npz")
        policy.reset()
        for tick in range(len(rows["command"])):
            now = {key: values[tick] for key, values in rows.items() if "." not in key}
            state.inputs = {name: rows[f"input.{name}"][tick] for name in policy.inputs}
            for key in now.keys() - {"command"}:
                setattr(state, key, now[key])
            motors = policy.step(state, now["command"])
            now |= {"target_pos": motors.target_pos, "target_vel": motors.target_vel}
            now = {
                k: v[order] if k.startswith(("joint_", "target_")) else v for k, v in now.items()
            }
            now |= {"observation": policy.observation, "action": policy.action}
            writer = writer or TraceWriter(names, policy.period, motors.kp[order], motors.kd[order])
            if tick >= first:
                writer.add(**{k: np.float32(v) for k, v in now.items()}, inputs=state.inputs)
        writer.save(path)
        if edit:
            edit(arrays := dict(np.load(path)))
            np.savez(path, **arrays)
        return path

    def infer(self, policy, trace=None):
        source = policy.bundle.folder / "policy.onnx"
        overrides = Overrides(trace=trace or self.log(policy))
        return import_policy(source, self.robot, self.path(), overrides)

    def round_trip(self, policy, trace=None):
        """The inferred policy.yaml and assumptions, once they have matched on another trace."""
        inferred, assumptions = self.infer(policy, trace)
        rows = self.states(policy, seed=1000)
        wanted, got = (np.load(self.log(each, rows)) for each in (policy, inferred))
        for key in ("time", "observation", "target_pos", "target_vel", "kp", "kd"):
            np.testing.assert_allclose(got[key], wanted[key], atol=1e-3, err_msg=key)
        return yaml.safe_load(inferred.bundle.path.read_text()), "\n".join(assumptions)


@pytest.fixture
def lab(tmp_path, walker):
    return Lab(tmp_path, walker)


@pytest.fixture
def arm_lab(tmp_path, arm):
    return Lab(tmp_path, arm)
