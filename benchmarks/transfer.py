"""The whole loop for `go2_walk` against hidden Go2s: record, identify, learn a delta, fine-tune.

The steps between recording and scoring are the product's own commands, each in a process that
is given the logs and nothing else of the hidden world.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from hidden_worlds import subject
from transfer_hidden import Hidden, prediction_errors
from transfer_table import CALIBRATED, FINE_TUNED, ZERO_SHOT, tables

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.methods.spi.fit import default_words

ROOT = Path(__file__).resolve().parents[1]
SIMREAL = "-c", "import sys; from simreal_deploy.cli.main import main; sys.exit(main())"
TRAINERS_TICK = 0.01  # s, to which it rounds a delay
EVERY_KEY = [f"joints.{name}:shared" for name in ("load_friction", "no_load_speed", "kd_scale")]
"""The hidden worlds' effects that a world can express, but that `spi` does not fit by default."""


def make(output: Path, *words: object) -> Path:
    """Runs a command that writes `output`, unless an earlier run has."""
    if not output.exists():
        command = [sys.executable, *map(str, words), "-o", str(output)]
        before = os.times()
        told = output.with_name(f"{output.name}.txt")
        with told.open("w") as text:
            ended = subprocess.run(command, cwd=ROOT, stdout=text, stderr=text, check=False)
        if ended.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{told.read_text()}")
        spent = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"{output.parent.name}/{output.name}: {spent:.0f} CPU s", flush=True)
    return output


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(compute(), default=np.ndarray.tolist))
    return json.loads(path.read_text())


def record(hidden: Hidden, folder: Path) -> list[Path]:
    if not folder.exists():
        draft = folder.with_suffix(".draft")  # so that an interrupted run leaves no short recording
        draft.mkdir(exist_ok=True)
        for at, log in enumerate(hidden.record()):
            np.savez(draft / f"{at}.npz", time=log.time, joint_names=log.joint_names, **log.columns)
        draft.rename(folder)
    return sorted(folder.iterdir())


def for_training(path: Path) -> Path:
    """A fitted world with the noise, jitter, loss and pushes of `realistic`, which no fit gives.

    Its delay is spread over one of the trainer's ticks, so that rounding keeps the mean.
    """
    world = World.load(path)
    delay = next(entry for entry in deterministic(world).entries() if entry.key == "command_delay")
    assert isinstance(delay.value, float)
    ends = max(delay.value - TRAINERS_TICK / 2, 0.0), delay.value + TRAINERS_TICK / 2
    more = [entry for entry in World.load("realistic").entries() if entry.quantity.random]
    more += [delay._replace(value=Distribution(uniform=ends))]
    output = path.with_name(f"{path.stem}_training.yaml")
    content = world.with_entries([*world.entries(), *more]).content()
    output.write_text(yaml.safe_dump(content, sort_keys=False))  # a later pattern wins
    return output


def one_world(number: int, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """By level: the simulator's errors on each walk, and the policy's episodes."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as secret:
        hidden = Hidden(number, Path(secret))
        identify = (*SIMREAL, "identify", *record(hidden, folder / "logs"))
        identify += ("--robot", "go2", "--workers", 1, "--seed", number)
        words = [*default_words(subject().robot), *EVERY_KEY] if options.every_key else []
        chosen = (f"--fit={word}" for word in words)
        fitted = make(folder / "fitted.yaml", *identify, "--method", "spi", *chosen)
        delta = make(folder / "delta.yaml", *identify, "--method", "delta", "--world", fitted)
        worlds = {ZERO_SHOT: None, CALIBRATED: fitted, FINE_TUNED: delta}

        def predictions() -> dict[str, Any]:
            truth = hidden.truth()
            return {n: prediction_errors(truth, World.load(path)) for n, path in worlds.items()}

        def episodes(bundle: str | Path) -> Any:
            name = f"{Path(bundle).name}_{options.episodes}_episodes.json"
            return kept(folder / name, lambda: hidden.score(bundle, options.episodes))

        found: dict[str, Any] = kept(folder / "predictions.json", predictions)
        train = ("-m", "training.go2", "--start-from", subject().sources.bundle, "--seed", number)
        train += ("--rescale",)
        train += ("--iterations", options.iterations, "--robots", options.robots, "--threads", 1)
        for level, world in worlds.items() if options.iterations else ():
            bundle = subject().sources.bundle
            if world:
                output = folder / f"{world.stem}_{options.iterations}x{options.robots}"
                bundle = make(output, *train, "--world", for_training(world))
            found[level] |= episodes(bundle)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first hidden world's number")
    add("--count", type=int, default=3, help="of hidden worlds (default: %(default)s)")
    add("--iterations", type=int, default=40, help="of each fine-tune; 0 scores no policy")
    add("--robots", type=int, default=192, help="in a fine-tune (default: %(default)s)")
    add("--episodes", type=int, default=40, help="for each world and level (default: %(default)s)")
    add("--every-key", action="store_true", help="also fit the hidden keys that spi leaves out")
    add(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep every step here, and go on from what is there",
    )
    options = parser.parse_args()
    if min(options.count, options.robots, options.episodes) < 1 or options.iterations < 0:
        parser.error("--count, --robots and --episodes need 1 or more, and --iterations 0 or more")
    if options.first < 0 or (options.keep and options.keep.is_file()):
        parser.error("--first needs 0 or more, and --keep a folder")
    name = "world{}_every_key" if options.every_key else "world{}"
    numbers = range(options.first, options.first + options.count)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        print(tables({n: one_world(n, folder / name.format(n), options) for n in numbers}))


if __name__ == "__main__":
    main()
