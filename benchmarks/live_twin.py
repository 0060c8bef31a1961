"""The twins through the real nodes: `live_twin.py watch` or `live_twin.py follow`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.stack import SIMREAL, new_domain, read_bag

from simreal_deploy import Policy, Robot
from simreal_deploy.common.share import find_world
from simreal_deploy.common.stamps import NANOSECONDS, stamp_of
from simreal_deploy.robot.figure import Figure
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import World

SEED = int(os.environ.get("SEED", "0"))
LOAD_TIME = 8.0  # s
PAYLOAD = 2.0  # kg, on the Go2
IN_HAND = 0.3  # kg, on the SO-101
GOALS = 3


def run(bag: Path, *words: object) -> float:
    """Returns the fraction of a core that twin_node uses once it has started, or NaN."""
    command = [*SIMREAL, "run", *map(str, words), "--start", "--record", str(bag)]
    environment = os.environ | {"ROS_DOMAIN_ID": str(new_domain())}
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    samples = []
    while process.poll() is None:
        time.sleep(1.0)
        try:
            for child in process.children():
                if "simreal_deploy.ros.nodes.twin_node" in child.cmdline():
                    samples.append((time.monotonic(), sum(child.cpu_times()[:2])))
        except psutil.Error:
            continue
    if process.returncode:
        sys.exit(f"the run ended with {process.returncode}; is the computer busy?")
    if len(samples) < 9:
        return np.nan
    wall, used = np.subtract(samples[-3], samples[-8])
    return float(used / wall)


def realistic(path: Path, body: str, mass: float, **more: float) -> Path:
    content = yaml.safe_load(find_world("realistic").read_text()) | more
    content["bodies"].setdefault(body, {})["added_mass"] = mass
    path.write_text(yaml.safe_dump(content))
    return path


def watch(folder: Path, *words: str) -> None:
    """In real time, unless `words` say otherwise."""
    bag = folder / "bag"
    world = realistic(folder / "w.yaml", "base", PAYLOAD, payload_time=LOAD_TIME)
    cpu_load = run(
        *(bag, "--policy", "go2_walk", "--robot", "go2", "--command", "0.5,0,0", "--twin"),
        *("--duration", 17, "--world", world, "--seed", SEED, *words),
    )
    stamps = np.array([stamp_of(each) for each in read_bag(bag, "/twin/joints")]) / NANOSECONDS
    states = np.array([stamp_of(each) for each in read_bag(bag, "/joint_states")]) / NANOSECONDS
    # The simulator's time begins with `stand`, 2.3 s before the policy's first tick.
    first = read_bag(bag, "/policy/input")[0].data
    loaded = first[-4] + first[-3] / NANOSECONDS - 2.3 + LOAD_TIME
    print(f"twin/joints: {len(stamps) / np.ptp(stamps):.0f} a second of the robot's time")
    print(f"to {states[-1] - stamps[-1]:.2f} s before its end; twin_node: {cpu_load:.0%} of a core")
    for message in read_bag(bag, "/diagnostics"):
        for status in (each for each in message.status if each.name.endswith(": twin")):
            values = {each.key: each.value for each in status.values}
            since = float(values.pop("stamp", "nan")) - loaded
            print(f"{since:+6.2f} s from the load: {status.message} {json.dumps(values)}")


def follow(folder: Path, *only: str) -> None:
    """`only` are the numbers of the cases to run."""
    robot = Robot.load("so101")
    ranges = Policy.load("so101_reach", robot).command_range[:, :3]
    figure = Figure(robot)
    goals = np.random.default_rng(SEED).uniform(*ranges, (GOALS, 3))
    loaded = realistic(folder / "w.yaml", "hand", IN_HAND)
    commands = folder / "goals.csv"
    rows = [f"{3 * at},{x},{y},{z},1,0,0,0" for at, (x, y, z) in enumerate(goals)]
    commands.write_text("\n".join(["time,x,y,z,qw,qx,qy,qz", *rows]))
    cases = (
        ("realistic", "realistic", ("--lockstep",)),
        (f"realistic, {IN_HAND} kg in hand", loaded, ("--lockstep",)),
        ("Feetech emulator", "", ("--driver", "feetech", "--emulate")),
    )
    for number, (title, world, words) in enumerate(cases):
        if only and str(number) not in only:
            continue
        draw = Draw(World.load(world), robot, 1)
        draw.redraw(np.arange(1), [SEED])
        for mode in ((), ("--follow-twin",)):
            bag = folder / f"bag{number}{len(mode)}"
            run(
                *(bag, "--policy", "so101_reach", "--robot", "so101", "--commands", commands),
                *("--duration", 3 * GOALS, "--seed", SEED, "--world", world, *words, *mode),
            )
            ticks = read_bag(bag, "/policy/input")
            misses = []
            for at, goal in enumerate(goals):
                last = ticks[150 * at + 125 : 150 * at + 145]  # from 2.5 s after the goal came
                read = np.mean([each.data[:6] for each in last], axis=0)
                figure.pose(read - draw["joints.encoder_offset"][0])
                misses.append(1e3 * np.linalg.norm(figure.data.body("tip").xpos - goal))
            replay = subprocess.run([*SIMREAL, "replay", str(bag)], capture_output=True)
            print(
                f"{title}, {'following' if mode else 'plain'}: misses of {np.round(misses, 1)} mm; "
                f"replay exits with {replay.returncode}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"watch": watch, "follow": follow}[sys.argv[1]](Path(scratch), *sys.argv[2:])
