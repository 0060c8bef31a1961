"""Random contracts are logged, inferred, and compared with the original on a second trace."""

import os
import random

import pytest

SEEDS = range(int(os.environ.get("SIMREAL_ROUND_TRIPS", "40")))


class Maker(random.Random):
    def chance(self, fraction):
        return self.random() < fraction

    def clock(self, twist):
        waves = self.choice([["sin", "cos"], ["cos", "sin"], ["sin"], ["phase"], ["phase", "cos"]])
        clock = {
            "term": "clock",
            "period": self.choice([0.8, 0.64, 1 / 1.5, 1.0, 0.7317]),
            "start": self.choice([0, 0, 1, 2]),
            "phases": self.choice([[0], [0, 0.5], [0, 0.5, 0.5, 0], [0.25, 0.6]]),
            "waves": waves,
        }
        if "phase" in waves:  # no tick falls on the jump, whose side rounding would decide
            clock |= {"period": 0.7317, "start": 1, "phases": [p + 0.01 for p in clock["phases"]]}
        if twist and self.chance(0.6):
            reading = self.choice([{"value": 0}, {"value": -1}, {"phase": 0.5}, {"phase": 0.2}])
            clock["standstill"] = {"below": 0.1, "restart": self.chance(0.4), **reading}
        return clock

    def term(self, name, robot):
        term = {"term": name}
        joints = robot.joint_names
        if name == "clock":
            return self.clock(robot.floating)
        if name == "constant":
            return term | {"size": self.randint(1, 3), "offset": self.choice([0, 0, 1.5])}
        if name == "last_target":
            term["joints"] = self.targeted
        if name == "input":
            term |= {"name": "scan", "size": 4}
        if name == "command" and self.chance(0.4):
            term["select"] = self.sample([0, 1, 2], 3)
        if name.startswith("joint") and self.chance(0.2):
            term["joints"] = self.sample(joints, self.randint(1, len(joints)))
        if name == "joint_vel" and self.chance(0.4):
            term["clip"] = self.choice([[-2, 2], [-1, 2.5]])
        if name == "joint_vel" and "joints" not in term and self.chance(0.3):
            term["scale"] = {".*": 0.05, self.choice(joints): 0}
        elif self.chance(0.4):
            term["scale"] = self.choice([0.25, 2, -1, 0.05, 1 / 3])
        if name in ("base_lin_acc", "input") and self.chance(0.3):
            term["offset"] = -0.5
        if self.chance(0.15):
            term["lag"] = self.randint(1, 3)
        return term

    def observation(self, names, robot):
        spec = {"terms": [self.term(name, robot) for name in names]}
        history = {"fill": self.choice(["first", "zeros"])}
        if self.chance(0.6):
            history["layout"] = self.choice(["per_term", "per_frame"])
            if self.chance(0.2):
                history["ages"] = self.choice([[6, 3, 0], [0, 1, 4]])
            else:
                history["length"] = self.randint(2, 6)
                history["order"] = self.choice(["oldest_first", "newest_first"])
            if history["layout"] == "per_term" and self.chance(0.4):
                self.choice(spec["terms"])["history"] = 1
        return spec | {"history": history}

    def action(self, names):
        kinds = ["position"] * 4 + ["relative", "incremental"]
        group = {"type": (kind := self.choice(kinds)), "joints": self.sample(names, len(names))}
        groups = [group]
        action = {}
        if len(names) > 2 and self.chance(0.3):
            groups.append({"type": "velocity", "joints": [group["joints"].pop()], "scale": 5})
        group["scale"] = self.choice([0.25, 0.5, [self.uniform(0.2, 1) for _ in group["joints"]]])
        if kind == "incremental":
            group["scale"] = 0.02
        elif self.chance(0.25):
            group["clip"] = [-0.45, 0.07] if kind == "position" else [-0.5, 0.5]
        elif self.chance(0.25) and kind == "position":
            group["rate_limit"] = 5  # low enough to be reached, or no trace shows it
        elif self.chance(0.4):
            action["clip"] = [-0.6, 0.6]
        if self.chance(0.3):
            previous = self.choice(["filtered", "action"])
            action["filter"] = {"weight": self.choice([0.8, 0.6]), "previous": previous}
        return action | {"groups": groups}

    def contract(self, robot):
        names = ["joint_torque", "last_action", "last_target", "clock", "constant", "input"]
        if robot.floating:
            names += ["base_ang_vel", "base_lin_vel", "base_lin_acc", "projected_gravity"]
        names = [name for name in names if self.chance(0.5)]
        names += ["joint_pos_rel", "joint_vel", "command"]
        self.shuffle(names)
        cut = self.randint(1, len(names) - 1) if self.chance(0.2) else len(names)
        parts = {"obs": names[:cut], "more": names[cut:]}
        joints = [
            {"name": name, "default": self.randint(-30, -5) / 100, "kp": 25.5, "kd": self.random()}
            for name in self.sample(robot.joint_names, len(robot.joint_names))
        ]
        command = {"kind": "twist"} if robot.floating else {"extra": ["a", "b", "c"]}
        if robot.floating and self.chance(0.3):
            command |= {"clamp": True, "ranges": {"wz": [-0.4, 0.3]}}
        driven = [joint["name"] for joint in joints[: self.choice([2, 3, 3])]]
        action = self.action(driven)
        self.targeted = action["groups"][0]["joints"]
        return {
            "rate": self.choice([50, 50, 100, 30]),
            "joints": joints,
            "command": command,
            "observations": {key: self.observation(p, robot) for key, p in parts.items() if p},
            "action": action,
            "state": self.choice([None, None, {"h_in": "h_out"}]),
        }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_contract_comes_back(request, seed):
    lab = request.getfixturevalue("lab" if seed % 4 else "arm_lab")
    contract = Maker(seed).contract(lab.robot)
    print(contract)
    document, _ = lab.round_trip(lab.policy(seed=seed, **contract))
    for name, spec in contract["observations"].items():
        # A clock of both shapes is two terms, and each of those may need a term a slot.
        if not any(term.get("waves") == ["phase", "cos"] for term in spec["terms"]):
            assert len(document["observations"][name]["terms"]) <= len(spec["terms"]) + 2
