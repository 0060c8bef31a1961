"""The trot that the clock asks for. The rewards compare with it, and training starts from it."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from training.go2 import conventions as go2

HEIGHT = 0.31  # m of the base above the ground
LIFT = 0.08  # m of a foot in mid-swing
SWING = 0.46  # of the period; the rest of each half has all four feet down
LEG_PHASES = np.array([0.0, 0.5, 0.5, 0.0])
CORNERS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
FOOTPRINT = CORNERS * [0.195, 0.14] - [0.005, 0.0]  # m from the base

# Rough figures of the robot, for the open-loop trot alone.
HIPS = CORNERS * [0.193, 0.046]  # m from the base
HIP_WIDTH = 0.095  # m
LINK = 0.213  # m of a thigh or a calf
FOOT_RADIUS = 0.022  # m
KNEE_LEVER = 0.14  # m from the knee to the line of the foot's force
WEIGHT = 140.0  # N
LEAD = 0.05  # s by which a joint lags its target


def footfall(command: Floats, phase: Floats, trotting: Floats) -> tuple[Floats, Floats]:
    """Each foot's place (count, 4, 2), m from the base, and its fraction of LIFT (count, 4)."""
    cycle = (phase + LEG_PHASES) % 1.0
    swung = np.minimum(cycle / SWING, 1.0)
    stood = np.maximum(cycle - SWING, 0.0) / (1 - SWING)
    # A foot that is to stay put in stance sweeps back under the hip at the commanded speed.
    sweep = command[:, None, :2] + command[:, None, 2:] * FOOTPRINT[:, ::-1] * [-1, 1]
    ahead = -0.5 * np.cos(np.pi * swung) - stood
    place = FOOTPRINT + sweep * ahead[..., None] * (1 - SWING) * go2.GAIT_PERIOD
    return place, np.sin(np.pi * swung) ** 1.5 * trotting


def open_loop(command: Floats, phase: Floats, trotting: Floats) -> Floats:
    """(count, 12) actions that would trot with no feedback: inverse kinematics, and the load."""
    place, arch = footfall(command, phase + LEAD / go2.GAIT_PERIOD, trotting)
    x, y = np.moveaxis(place - HIPS, -1, 0)
    depth = HEIGHT - FOOT_RADIUS - LIFT * arch
    width = HIP_WIDTH * CORNERS[:, 1]
    drop = np.sqrt(y**2 + depth**2 - width**2)
    bend = np.arccos(np.hypot(x, drop) / (2 * LINK))
    down = arch < 0.01
    give = WEIGHT * down / down.sum(axis=1, keepdims=True) / go2.KP
    hip = np.arctan2(y, depth) - np.arctan2(width, drop) - width * give
    angles = np.stack([hip, bend - np.arctan2(x, drop), KNEE_LEVER * give - 2 * bend], axis=-1)
    return (angles.reshape(len(command), -1) - go2.POSE) / go2.ACTION_SCALE
