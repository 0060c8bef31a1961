"""Prints, as JSON, what the package does with the keys that test_new_key.py declares in a copy."""

import json
import sys
from pathlib import Path

import numpy as np
from support import hidden_logs

from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.export.isaac_lab import to_isaac_lab
from simreal_deploy.sysid.export.ledger import Ledger
from simreal_deploy.sysid.export.mjcf import to_mjcf
from simreal_deploy.sysid.export.mjlab import to_mjlab
from simreal_deploy.sysid.export.widen import widened
from simreal_deploy.sysid.identify import identify

arm = hidden_logs.coarse(Path(sys.argv[1]))
joint = {
    "drag": {"normal": [0.2, 0.01]},
    "flutter": 0.001,
    "wear_loss": 0.5,
    "dent": [0.0, 0.1, 0.2],
}
world = parse(World, {"joints": {".*": joint}})


def names(found):
    return sorted({entry.name for entry in found.entries()})


def refusal(**keys):
    try:
        Draw(parse(World, {"joints": {".*": keys}}), arm, 1)
    except InputError as error:
        return str(error)
    return ""


draw = Draw(world, arm, 200)
draw.redraw(np.arange(200), range(200))
log = hidden_logs.record(arm, {"joints": {".*": {"drag": 0.2}}})
fit = identify(Problem(logs=[log], given_robot=arm, words=["joints.drag"]), FitContext(arm))[1]
noisy = hidden_logs.record(arm, {"joints": {".*": {"drag": 0.2, "flutter": 0.001}}})
exports = {
    "mjlab": to_mjlab(Ledger(world, arm), None),
    "isaaclab": to_isaac_lab(Ledger(world, arm), None),
    "mjcf": to_mjcf(world, arm, None),
}
facts = {
    "drawn": [draw["joints.drag"].mean(), draw["joints.drag"].std()],
    "vector": draw["joints.dent"][0].tolist(),
    "noise": np.std(noisy.columns["joint_pos"] - log.columns["joint_pos"]),
    "deterministic": names(deterministic(world)),
    "twin": names(nominal_world(world)[0]),
    "range": [fit.space.low.tolist(), fit.space.high.tolist()],
    "fitted": fit.values.tolist(),
    "widened": [each.entry.value.uniform for each in widened(world, 0.5)],
    "exports": {target: export.remarks for target, export in exports.items()},
    "refusals": [refusal(drag=9), refusal(wear_loss=0.5)],
}
print(json.dumps(facts))
