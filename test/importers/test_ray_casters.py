"""The directions follow each framework's pattern function, written out in NumPy."""

import copy

import numpy as np
import pytest
from support.exports import ENV, term

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.rotations import from_euler, rotate
from simreal_deploy.sim.sensors import Sensors

LIDAR = {
    "channels": 2,
    "vertical_fov_range": [-60, 30],
    "horizontal_fov_range": [-180, 180],
    "horizontal_res": 120,
}
BPEARL = {"horizontal_fov": 360, "horizontal_res": 120, "vertical_ray_angles": [-70, -40]}
TILT = np.array(from_euler(np.array([0.1, 0.2, 1.0])))


def bring(run, pattern, size, function="height_scan", flags=None, **sensor):
    env = copy.deepcopy(ENV)
    env["scene"]["eye"] = {"prim_path": "/World/Robot/trunk", "pattern_cfg": pattern, **sensor}
    env["observations"]["policy"] = {"rays": term(function, {"sensor_cfg": {"name": "eye"}})}
    run.yaml("params/env.yaml", env)
    run.network(size)
    return run.bring(**flags or {})


def measured(policy):
    """By a robot that is tilted, 1 m above the floor."""
    ((name, spec),) = policy.contract.inputs.items()
    sensors = Sensors(policy.robot, policy.robot.source.model, {name: spec.simulate})
    return sensors.read(np.array([0, 0, 1, *TILT, 0, 0, 0]))[name]


def down(directions):
    """m that the tilted rays descend in a m."""
    return -rotate(TILT[:, None], directions)[2]


def test_a_lidar_goes_channel_by_channel_and_misses_the_sky(run):
    v, h = np.radians(np.meshgrid([-60, 30], [-180, -60, 60], indexing="ij")).reshape(2, -1)
    slope = down([np.cos(v) * np.cos(h), np.cos(v) * np.sin(h), np.sin(v)])
    with pytest.raises(InputError, match=r"--term 'rays=ray_ranges'"):
        bring(run, LIDAR, 6, "my_lidar")
    flags = {"term": {"rays": {"term": "ray_ranges", "scale": 0.1}}}
    policy = bring(run, LIDAR, 6, "my_lidar", flags, max_distance=8.0)
    assert measured(policy) == pytest.approx(np.where(slope > 0, 1 / slope, 8))
    assert run.step(inputs={"ranges": np.ones(6)}) == pytest.approx([0.1] * 6)


def test_a_bpearl_goes_azimuth_by_azimuth(run):
    pitch, yaw = np.radians(np.meshgrid([-70, -40], [-180, -60, 60], indexing="xy")).reshape(2, -1)
    pitch += np.pi / 2
    rays = -np.array([np.sin(pitch) * np.cos(yaw), np.sin(pitch) * np.sin(yaw), np.cos(pitch)])
    turn = [0.96, 0, 0, 0.28]
    offset = {"pos": [0.3, 0, 0], "rot": turn}
    policy = bring(run, BPEARL, 6, flags={"term": {"rays": {"term": "ray_ranges"}}}, offset=offset)
    height = 1 + rotate(TILT, (0.3, 0, 0))[2]
    assert measured(policy) == pytest.approx(height / down(rotate(np.c_[turn], rays)))


def test_a_grid_that_tilts_with_the_body_reads_heights(run):
    policy = bring(run, {"size": [0.2, 0.2], "resolution": 0.2}, 4)
    assert policy.contract.inputs["height_scan"].simulate.rays.origins[1] == (0.1, -0.1)
    assert measured(policy) == pytest.approx([1 - 0.5] * 4)


def test_rings_are_a_height_scan(run):
    rings = {"rings": [{"radius": 0.2, "num_samples": 4}]}
    policy = bring(run, rings, 5, ray_alignment="yaw")
    scan = policy.contract.inputs["height_scan"].simulate.height_scan
    assert scan.points().T.tolist() == [[0, 0], [0.2, 0], [0, 0.2], [-0.2, 0], [0, -0.2]]
    assert measured(policy) == pytest.approx([0.5] * 5)


def test_rays_that_keep_their_direction_in_the_world_come_from_a_topic(run):
    policy = bring(run, LIDAR, 6, ray_alignment="yaw")
    assert policy.contract.inputs["height_scan"].simulate is None
    assert "even in simulation a topic gives them" in run.assumed
