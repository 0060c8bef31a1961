"""How near so101_see comes to its cube in appearances that its training never drew.

This is sim-to-sim: the photographs are textures in the same simulator. They are read from the
scikit-image wheel, which `pip download --no-deps scikit-image` fetches.
"""

import argparse
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from simreal_deploy import SimulatedRobot
from simreal_deploy.common.opencv import opencv
from simreal_deploy.sim.world import World

# As the docstrings of skimage.data give each one's source and licence.
PHOTOGRAPHS = {
    "astronaut.png": "NASA, public domain",
    "brick.png": "CC0Textures, CC0",
    "camera.png": "Lav Varshney, CC0",
    "chelsea.png": "Stefan van der Walt, CC0",
    "coffee.png": "Rachel Michetti, CC0",
    "grass.png": "linolafett, CC0",
    "gravel.png": "CC0Textures, CC0",
    "hubble_deep_field.jpg": "NASA, public domain",
    "retina.jpg": "Mikael Häggström, CC0",
    "rocket.jpg": "SpaceX, public domain",
}
DURATION = 3.0  # s
CLOSE = 0.03  # m: the cube's side
MOVED = 0.05  # rad
OUT_OF_VIEW = {"cube": {"pos": [0.55, 0.0, 0.015]}}


def unpack(wheel: Path, folder: Path, channels: list[int]) -> str:
    folder.mkdir()
    cv2 = opencv()
    with zipfile.ZipFile(wheel) as archive:
        for name in PHOTOGRAPHS:
            data = np.frombuffer(archive.read(f"skimage/data/{name}"), np.uint8)
            image = cv2.imdecode(data, cv2.IMREAD_COLOR)[..., channels]
            cv2.imwrite(str((folder / name).with_suffix(".png")), image)
    return str(folder)


def worlds(wheel: Path, scratch: Path) -> dict[str, dict]:
    visual = World.load("visual").content()
    covered = visual | {"appearance": visual["appearance"] | {"textures": 1.0}}
    return {
        "The plain model": {"format": 1},
        "The camera's errors alone": {"format": 1, "camera": visual["camera"]},
        "`visual`": visual,
        "Photographs": covered | {"photographs": unpack(wheel, scratch / "true", [0, 1, 2])},
        # The cube is green, and few of the photographs are.
        "Photographs, with red and green swapped": covered
        | {"photographs": unpack(wheel, scratch / "swapped", [0, 2, 1])},
    }


def reaches(bundle: str, world: dict, episodes: int) -> str:
    robot = SimulatedRobot(bundle, "so101", world)
    results = robot.evaluate(episodes, DURATION, settled=True).episodes
    errors = np.array([episode.goal_error for episode in results])
    return f"{100 * errors.mean():.2f} cm, {(errors < CLOSE).sum()}"


def false_starts(bundle: str, world: dict, episodes: int) -> int:
    robot = SimulatedRobot(bundle, "so101", world | {"objects": OUT_OF_VIEW})
    count = 0
    for episode in range(episodes):
        robot.reset(episode=episode)
        before = robot.state.joint_pos.copy()
        robot.run(0.5)
        count += np.abs(robot.state.joint_pos - before).max() > MOVED
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="scikit-image's")
    parser.add_argument("bundles", nargs="*", default=["so101_see"])
    parser.add_argument("--episodes", type=int, default=100)
    args = parser.parse_args()
    print(f"The mean goal_error, and the episodes of {args.episodes} that end within {CLOSE:g} m")
    print("| World |", " | ".join(args.bundles), "|")
    with tempfile.TemporaryDirectory() as scratch:
        named = worlds(args.wheel, Path(scratch))
        for name, world in named.items():
            cells = [reaches(bundle, world, args.episodes) for bundle in args.bundles]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        for name, world in list(named.items())[2:]:
            count = false_starts(args.bundles[0], world, args.episodes)
            print(f"{name}, with no cube in view: the arm moves in {count}", flush=True)


if __name__ == "__main__":
    main()
