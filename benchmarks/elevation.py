"""A height scan from point clouds against the simulator's, as go2_walk climbs low stairs.

    python benchmarks/elevation.py

The world is `realistic`, and the legs' odometry places the map. The lidar is under the chin.
"""

import time
from types import SimpleNamespace

import mujoco
import numpy as np

from simreal_deploy import SimulatedRobot
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.estimation.elevation.mapper import Mapper
from simreal_deploy.estimation.elevation.scan import ScanSampler
from simreal_deploy.estimation.estimator import Estimator
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.input_spec import CloudSpec, HeightScan, Sensor
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World

LIDAR = np.array([0.35, 0.0, -0.02])  # m, in the base's frame
RAYS = 2000  # of a cloud, ten times a second
NOISE = 0.01  # m of range
RISE = 0.04  # m
TICK = 0.02  # s


def cloud(go2: SimulatedRobot, random: np.random.Generator) -> np.ndarray:
    """(3, points) over the lower half of a sphere, the robot's legs among them."""
    rays = random.normal(size=(RAYS, 3))
    rays[:, 2] = -np.abs(rays[:, 2]) / 2
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    model, data = go2.model, go2.data
    turn = data.xmat[go2.robot.root_body].reshape(3, 3)
    origin = go2.position + turn @ LIDAR
    ranges = np.array(
        [mujoco.mj_ray(model, data, origin, turn @ r, None, 1, -1, None) for r in rays]
    )
    return (rays.T * (ranges + random.normal(0, NOISE, RAYS)))[:, ranges > 0]


def main() -> None:
    world = read_yaml(World.load("realistic").path) | {"stairs": {"rise": RISE, "distance": 1.0}}
    go2 = SimulatedRobot("go2_walk", "go2", world=world)
    odometry = Estimator(go2.robot, find_feet(go2.robot), TICK, torques=True)
    scan = HeightScan()
    mapper = Mapper(go2.robot, scan, CloudSpec(frames={"lidar": {"pos": LIDAR.tolist()}}))
    sample = ScanSampler(go2.robot, scan)
    truth = Sensors(go2.robot, go2.model, {"scan": Sensor(height_scan=scan)})
    random = np.random.default_rng(0)
    errors, drifts, heights, mapping, sampling = [], [], [], [], []
    for tick in range(600):
        state = go2.state
        odometry.update(state, go2.time)
        mapper.add_state(go2.time, state, running=tick > 0)
        if tick % 5 == 0:
            points = cloud(go2, random)
            began = time.process_time()
            patch = mapper.add_cloud(go2.time, "lidar", points)
            mapping.append(time.process_time() - began)
        began = time.process_time()
        values = sample(patch, state)
        sampling.append(time.process_time() - began)
        arrays = {key: [getattr(go2.data, key)] for key in ("qpos", "mocap_pos", "mocap_quat")}
        errors.append(np.abs(values - truth.of(SimpleNamespace(**arrays), 0)["scan"]))
        drifts.append(state.base_pos[2] - go2.position[2])
        heights.append(go2.position[2])
        if go2.run(TICK, [0.6, 0, 0]).fell:
            break
    print(f"{go2.position[0]:.1f} m in {go2.time:.1f} s, climbing {np.ptp(heights):.2f} m")
    print(f"the odometry's height drifted by {np.ptp(drifts):.3f} m; fault: {go2.fault}")
    for share in (50, 95, 99, 100):
        print(f"{share}% of the values within {1e3 * np.percentile(errors, share):.0f} mm")
    print(f"ms: a cloud {1e3 * np.median(mapping):.1f}, a tick {1e3 * np.median(sampling):.2f}")


if __name__ == "__main__":
    main()
