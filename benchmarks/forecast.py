"""The heat guard in simulated time: its forecast's error, its warning's lead, and how it lowers.

The firmware cuts out at the robot file's very limit. Each robot runs first on poor readings
alone, and then, at another load and with no readings, on the model fitted to that first run.
"""

import argparse
import itertools
import math
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.thermal import ThermalModel
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.wind_down import WindDown
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.methods.heat.bins import binned_segment
from simreal_deploy.sysid.methods.heat.constants import fit_constants, response
from simreal_deploy.sysid.methods.heat.fit import fit

LIMIT = 80.0
AMBIENT = 25.0
HORIZONS = (60.0, 30.0, 15.0)  # s before the cut-out, at which the forecast is judged
AFTERWARDS = 4.0  # s past the lowering
LONGEST_RUN = 400.0  # s
GO2 = ("go2", "go2_walk")
ARM = ("two_link_arm", "two_link_wave")


class PoorSensor:
    """Whole degrees with noise, once a second; one in 20 is missing, and one in 100 wild."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._next = -math.inf

    def __call__(self, now: float, degrees: Floats) -> Floats:
        if now >= self._next:
            self._next = now + 1.0
            chance = self._random.random(degrees.shape)
            noisy = np.rint(degrees + self._random.normal(0.0, 0.3, degrees.shape))
            wild = self._random.integers(1, LIMIT, degrees.shape)
            self._held = np.where(chance < 0.05, 0.0, np.where(chance > 0.99, wild, noisy))
        return self._held


class Outcome(NamedTuple):
    log: Log
    figures: dict[str, Any]


def draw_world(robot: str, random: np.random.Generator) -> dict[str, Any]:
    loss = {"go2": 2.0, "two_link_arm": 40.0}[robot] * random.uniform(0.85, 1.15)
    motor = {"copper_loss": loss, "cooling_time": random.uniform(300, 800)}
    motor |= {"shutdown_temperature": LIMIT, "torque_noise": 0.05}
    return {"format": 1, "command_delay": 0.004, "joints": {".*": motor}}


def run(robot: Robot, bundle: str, world: Path, speed: float, seed: int, *, read: bool) -> Outcome:
    policy = Policy.load(bundle, robot)
    rollout = SingleRollout(policy, World.load(world), seed)
    guard = rollout.guard
    plant = rollout.plant
    state = rollout.state
    true = plant.exact.joint_temperature[0]
    sensor = PoorSensor(np.random.default_rng(seed))
    driver = rollout.loop.interface.driver
    read_exactly = driver.read

    def read_poorly(reading: RobotState) -> bool:
        fresh = read_exactly(reading)
        reading.joint_temperature = sensor(rollout.time, true) * read
        return fresh

    driver.read = read_poorly
    command = np.array([speed, 0.0, 0.0])[: len(policy.contract.command.names)]
    rows = []
    forecasts = []
    end = LONGEST_RUN
    stopped = None
    for tick in itertools.count():
        now = rollout.time
        rollout.tick(command)
        motion = [plant.truth[0, 2], guard.monitors.tilt(state) if stopped else 0.0]
        motion += [np.abs(state.joint_vel).max() if stopped else 0.0, state.joint_fault.any()]
        rows.append(np.concatenate([motion, state.joint_torque, state.joint_temperature, true]))
        if not guard.wind_down.called:
            called = tick
            if tick % 125 == 0:
                forecasts.append((now, guard.wind_down.forecast.time_to_limit().min()))
        if guard.fault and not stopped:
            stopped = tick
            end = now + guard.wind_down.lowering_time + AFTERWARDS
        if now >= end:
            break
    assert stopped, "the motors never became hot"
    table = np.array(rows)
    times = plant.period * np.arange(len(rows))
    height, tilt, speeds, cut = table.T[:4]
    torque, degrees, truth = np.split(table[:, 4:], 3, 1)
    model = ThermalModel(
        *(plant.draw[f"joints.{n}"][0] for n in ("copper_loss", "heat_capacity", "cooling_time")),
        AMBIENT,
        robot.thermal.sensor,
    )
    load = np.sqrt(np.square(torque[called - round(10 / plant.period) : called]).mean(axis=0))
    cut_out = times[called] + time_left(model, truth[called], load)
    when, said = np.transpose(forecasts)
    window = round(0.1 / plant.period)
    settled = stopped + round(0.5 / plant.period)
    figures = {
        "cut-out due, s": cut_out,
        "warned ahead, s": cut_out - when[np.argmax(said <= robot.file.guard.heat_warning)],
        **{f"said at {h:g} s": np.interp(cut_out - h, when, said, right=np.nan) for h in HORIZONS},
        "began ahead, s": cut_out - times[called],
        "peak, C": truth.max(),
        "cut out": bool(cut.any()),
        "fastest joint, rad/s": speeds[settled:].max(),
    }
    if robot.floating:
        sinking = (height[stopped:-window] - height[stopped + window :]) / 0.1
        figures |= {"tilt, rad": tilt.max(), "sank, m/s": sinking.max(), "lies at, m": height[-1]}
    columns = {"joint_torque": torque, "joint_temperature": degrees}
    log = Log(path=world, time=times, joint_names=robot.joint_names, columns=columns)
    return Outcome(log, figures | {"fault": str(guard.fault)})


def time_left(model: ThermalModel, degrees: Floats, load: Floats) -> float:
    """Until the firmware would have cut out, had the work gone on."""
    steps = 0
    while degrees.max() < LIMIT and steps < 10 * LONGEST_RUN:
        degrees = model.after(0.1, degrees, load)
        steps = steps + 1
    return 0.1 * steps


def wind_down(name: str, bundle: str, seed: int) -> None:
    random = np.random.default_rng(seed)
    robot = Robot.load(name)
    content = draw_world(name, random)
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder, "world.yaml")
        for read in (True, False):
            body = robot.source.model.body(robot.root_body).name if robot.floating else "forearm"
            mass = random.uniform(2.0, 4.0) if robot.floating else random.uniform(0.0, 0.1)
            world.write_text(yaml.safe_dump(content | {"bodies": {body: {"added_mass": mass}}}))
            log, figures = run(robot, bundle, world, random.uniform(0.3, 0.8), seed, read=read)
            words = (
                f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items()
            )
            print(f"{name}, seed {seed}, {'readings' if read else 'model'}:", "; ".join(words))
            if read:
                output = Path(folder, "fit.yaml")
                options = {"alike": ".*"}
                problem = Problem(logs=[log], given_robot=robot, output=output, options=options)
                [(path, text)] = fit(problem, FitContext(robot)).files.items()
                path.write_bytes(text)
                robot = Robot.load(path)


def coverage(seeds: range) -> None:
    """Of the fit's 90% intervals, on made-up logs of one motor through the poor sensor."""
    for duration in (60, 600):
        inside = []
        errors = []
        told = 0
        for seed in seeds:
            random = np.random.default_rng(seed)
            truth = np.array([random.uniform(0.5, 1.5), random.uniform(300, 1200)])
            model = ThermalModel(truth[:1], np.array([400.0]), truth[1:], AMBIENT, np.ones(1, bool))
            torque = np.repeat(random.uniform(0, 12, (duration // 20, 1)), 20, axis=0)
            share, rest = response(binned_segment(1.0, torque, torque), model)
            degrees = np.rint(share * AMBIENT + rest + random.normal(0, 0.3, rest.shape))
            nominal = model._replace(cooling=np.array([800.0]))
            found = fit_constants([binned_segment(1.0, torque, degrees)], nominal)
            inside.append((found.low <= truth) & (truth <= found.high))
            errors.append(np.abs(found.values / truth - 1))
            told += found.cooling_identified
        print(
            f"{duration} s: loss and cooling time inside {np.mean(inside, axis=0).round(2)}; "
            f"median error {np.median(errors, axis=0).round(3)}; "
            f"cooling time told in {told} of {len(seeds)}"
        )


def cost() -> None:
    """CPU time that the forecast adds to a tick, with readings and a model."""
    robot = Robot.load("go2")
    for name, loss in (("readings", 0.0), ("readings and model", 1.0)):
        robot.thermal = robot.thermal._replace(loss=np.full(12, loss))
        heat = WindDown(robot)
        state = RobotState.zeros(robot)
        command = MotorCommand.zeros(12)
        state.joint_temperature = 40.0
        ticks = 100_000
        began = time.process_time()
        for tick in range(ticks):
            heat.update(0.002 * tick, state, command, True)
        middle = time.process_time()
        for tick in range(ticks, ticks + 1000):
            heat.update(float(tick), state, command, True)
        mean = (middle - began) / ticks
        forecast = (time.process_time() - middle) / 1000
        print(f"{name}: {1e6 * mean:.1f} us a tick; {1e6 * forecast:.0f} us in one that forecasts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["go2", "arm", "fit", "cost"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    for part, subject in (("go2", GO2), ("arm", ARM)):
        for seed in range(args.seed, args.seed + args.seeds) if part in args.parts else ():
            wind_down(*subject, seed)
    if "fit" in args.parts:
        coverage(range(args.seed, args.seed + 100))
    if "cost" in args.parts:
        cost()


if __name__ == "__main__":
    main()
