"""Installs the package for both pip and colcon."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "simreal_deploy"
SHARE = f"share/{NAME}"
# `colcon build --symlink-install` runs a link to this file, in a folder without requirements.txt.
SOURCE = Path(__file__).resolve().parent

# Community wheels, for x86-64 machines without ROS. On a robot they would shadow the real ROS.
ROS = ["ros-rclpy[fastrtps]", "ros-std-srvs", "ros-visualization-msgs"] + [
    f"ros-{kind}-msgs" for kind in ("diagnostic", "geometry", "nav", "rosgraph", "sensor", "std")
]
DASK = ["dask[distributed]>=2024.1"]
VIEW = ["viser>=1.1.1,<2"]
VIDEO = ["av>=12"]
LEROBOT = ["pyarrow>=14"]
DRIVERS = {
    "unitree": ["cyclonedds>=0.10.2", "mujoco-menagerie"],
    "serial": ["pyserial>=3.5"],
    "can": ["python-can>=4.3", "pyserial>=3.5"],
}
TEST = [
    "coverage",
    "hypothesis",
    "import-linter",
    "mypy",
    "psutil",
    "pytest",
    "pytest-xdist",
    "ruff",
]
TEST += ["pyyaml", "types-PyYAML"]  # a second reader of the YAML that we write
TEST += ["playwright"]  # for the pages, in a browser


def shared(*folders: str) -> list[tuple[str, list[str]]]:
    return [
        (f"{SHARE}/{path.parent.as_posix()}", [path.as_posix()])
        for folder in folders
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]


setup(
    name=NAME,
    version="0.1.0",
    description="Run a policy trained in simulation on a robot, behind a safety guard, recorded.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "pages/*.js", "ros/view/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (SHARE, ["package.xml"]),
        *shared("launch", "config", "models", "hook"),
    ],
    install_requires=(SOURCE / "requirements.txt").read_text().split(),
    extras_require={
        "ros": ROS,
        "dask": DASK,
        "view": VIEW,
        "video": VIDEO,
        "lerobot": LEROBOT,
        "test": TEST,
        **DRIVERS,
        "all": [
            each
            for needs in (ROS, DASK, VIEW, VIDEO, LEROBOT, TEST, *DRIVERS.values())
            for each in needs
        ],
        "torch": ["torch>=2.1"],
    },
    entry_points={
        "console_scripts": [
            f"simreal = {NAME}.cli.main:main",
            f"robot_node = {NAME}.ros.nodes.robot_node:main",
            f"policy_node = {NAME}.ros.nodes.policy_node:main",
            f"recorder_node = {NAME}.ros.nodes.recorder_node:main",
            f"twin_node = {NAME}.ros.nodes.twin_node:main",
            f"view_node = {NAME}.ros.nodes.view_node:main",
        ],
        "pytest11": [f"{NAME} = {NAME}.analysis.evaluation.pytest_plugin"],
    },
)
