"""Adds to a user's model what the simulator needs: motors, sensors, a floor and a base weld."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.model import compile_again
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.friction import FRICTIONS, widen_contacts
from simreal_deploy.sim.objects import add_objects
from simreal_deploy.sim.obstacles import OBSTACLES, add_obstacles
from simreal_deploy.sim.stability import bare_joints
from simreal_deploy.sim.surfaces import add_texture_slots
from simreal_deploy.sim.terrain import add_terrain
from simreal_deploy.sim.world import KEYS

PREFIX = "simreal/"
PLAY = PREFIX + "play/"
MIN_ROTOR = 1e-4  # kg m^2: with backlash, a motor needs an inertia of its own
NO_LIMIT = 1e9  # N m
_SET_ASIDE = 30  # the actuator group that the model's own motors move to, switched off
# Scenes tuned for GPU training stop the solver after a step or two, and then blow up under
# another integrator. It ends early once it has converged, so a higher cap costs little.
_MIN_ITERATIONS = 10
_MIN_LINE_SEARCHES = 20
_STIFFENING = [key for key, quantity in KEYS.items() if quantity.stiffens]
_INHERITED = (
    *("gaintype", "gainprm", "biasprm", "gear", "group", "ctrlrange", "inheritrange"),
    *("dyntype", "actdim", "actlimited", "actrange", "armature", "damping", "delay"),
)

_Sensor = mujoco.mjtSensor
_Object = mujoco.mjtObj


def build_scene(
    robot: Robot, draw: Draw | None = None, *, gainless: bool = False
) -> tuple[mujoco.MjModel, list[str]]:
    """The model to simulate, and what was assumed in making it.

    Its last actuators are one motor a joint. Its sensors are the start of `RobotState.data`,
    then the root's position, orientation, and linear and angular velocity in its own frame.
    """
    spec = robot.source.spec.copy()
    notes = []
    root = spec.bodies[robot.root_body]
    root.name = root.name or PREFIX + "root"
    for key in spec.keys:  # they would not fit the joints and bodies that are added
        spec.delete(key)
    _add_motors(spec, robot, bounded=bool(draw and draw.states("joints.", "battery.")))
    _add_sensors(spec, robot, root)
    if robot.source.is_urdf:
        notes += _ignore_overlaps(spec, robot)
    if draw:
        notes += add_objects(spec, robot, draw.world)
    if robot.floating:
        if not _has_ground(robot.source.model):
            _add_floor(spec)
            notes.append("the model has no ground, so the robot stands on a plane at z = 0")
        if draw and draw.states(*OBSTACLES):
            add_obstacles(spec, draw)
        if draw and draw.states("ground_slope", "ground_roughness"):
            add_terrain(spec, draw)
        _add_hold(spec, root)
    if draw:
        widen_contacts(spec, [key for key in FRICTIONS if draw.states(key)])
    if draw and draw.states("appearance.textures"):
        add_texture_slots(spec, robot)
    if draw and draw.states("joints.backlash"):
        _add_backlash(spec, robot, draw.covered("joints.backlash"))

    if draw and draw.states("bodies."):  # a shortcut that assumes the model's centres of mass
        for body in spec.bodies:
            body.simple = False
    for joint in bare_joints(robot, draw):  # and the model's armature
        spec.joint(robot.joint_names[joint]).parent.simple = False

    option = spec.option
    # The one integrator that takes the motors' damping implicitly, as stiff gains need. Without
    # any, a model that asks for RK4 keeps it, unless the world may make its joints stiff.
    precise = option.integrator == mujoco.mjtIntegrator.mjINT_RK4
    if not (gainless and precise) or (draw and draw.states(*_STIFFENING)):
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations = max(option.iterations, _MIN_ITERATIONS)
    option.ls_iterations = max(option.ls_iterations, _MIN_LINE_SEARCHES)
    bits = mujoco.mjtDisableBit
    needed = int(bits.mjDSBL_SENSOR) | int(bits.mjDSBL_ACTUATION) | int(bits.mjDSBL_EQUALITY)
    # Left on, a simulation that blows up would start again without a word.
    option.disableflags = (option.disableflags & ~needed) | int(bits.mjDSBL_AUTORESET)
    scene = compile_again(spec)
    if robot.file.damping_is_motor_kd:
        scene.dof_damping[[scene.joint(name).dofadr[0] for name in robot.joint_names]] = 0.0
    for joint in draw.covered("joints.static_friction") if draw else ():
        dof = scene.joint(robot.joint_names[joint]).dofadr[0]  # it must not creep, or it slips
        scene.dof_solref[dof] = (2 * option.timestep, 1.0)
        scene.dof_solimp[dof, :2] = 0.9999
    if draw and draw.states("bodies.", "ground_slope"):  # shortcuts that assume the model's frames
        scene.body_sameframe[:] = scene.geom_sameframe[:] = scene.site_sameframe[:] = 0
    return scene, notes


def fixed_accelerometer(scene: mujoco.MjModel, scratch: mujoco.MjData) -> Floats | None:
    """(3,) m/s^2 that an IMU fixed to the world feels, where MuJoCo 3.17 reads 0; else None."""
    (site,) = scene.sensor_objid[scene.sensor_type == int(_Sensor.mjSENS_ACCELEROMETER)]
    if scene.body_treeid[scene.site_bodyid[site]] >= 0:
        return None
    mujoco.mj_kinematics(scene, scratch)
    weightless = scene.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    axes = scratch.site_xmat[site].reshape(3, 3)
    return np.zeros(3) if weightless else np.array(-scene.opt.gravity @ axes)


def _add_motors(spec: mujoco.MjSpec, robot: Robot, *, bounded: bool) -> None:
    """Each gives `ctrl - kp q - kd dq`, up to the model's own torque limit."""
    for indices in robot.source.actuators().values():
        for index in indices:
            spec.actuators[index].group = _SET_ASIDE
    spec.option.disableactuator |= 1 << _SET_ASIDE
    plain = mujoco.MjSpec().add_actuator()
    for name, limit in zip(robot.joint_names, robot.model_max_torque, strict=True):
        motor = spec.add_actuator(name=PREFIX + name, target=name)
        motor.trntype = mujoco.mjtTrn.mjTRN_JOINT
        # A new actuator takes the model's top-level defaults, which may be anything.
        for field in _INHERITED:
            setattr(motor, field, getattr(plain, field))
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        motor.ctrllimited = False
        motor.forcelimited = bounded or bool(np.isfinite(limit))
        motor.forcerange = np.clip([-limit, limit], -NO_LIMIT, NO_LIMIT)


def _add_sensors(spec: mujoco.MjSpec, robot: Robot, root: mujoco.MjsBody) -> None:
    for sensor in spec.sensors:
        spec.delete(sensor)
    for kind in (_Sensor.mjSENS_JOINTPOS, _Sensor.mjSENS_JOINTVEL, _Sensor.mjSENS_JOINTACTFRC):
        for name in robot.joint_names:
            spec.add_sensor(type=kind, objtype=_Object.mjOBJ_JOINT, objname=name)
    origin = root.add_site(name=PREFIX + "origin", pos=[0, 0, 0], quat=[1, 0, 0, 0], group=5).name
    imu = robot.file.imu.site or origin
    for site, kinds in (
        (imu, ("FRAMEQUAT", "GYRO", "ACCELEROMETER", "VELOCIMETER", "FRAMEPOS")),
        (origin, ("FRAMEPOS", "FRAMEQUAT", "VELOCIMETER", "GYRO")),
    ):
        for name in kinds:
            kind = getattr(_Sensor, f"mjSENS_{name}")
            spec.add_sensor(type=kind, objtype=_Object.mjOBJ_SITE, objname=site)


def _add_backlash(spec: mujoco.MjSpec, robot: Robot, joints: list[int]) -> None:
    """A second joint on each one's axis, free between two stops."""
    for name in (robot.joint_names[joint] for joint in joints):
        motor = spec.joint(name)
        motor.armature = max(motor.armature, MIN_ROTOR)
        play = motor.parent.add_joint(name=PLAY + name, type=motor.type, pos=motor.pos)
        play.axis = motor.axis
        play.limited = True
        play.range = [-1.0, 1.0]
        play.armature = play.frictionloss = play.ref = play.margin = 0.0
        play.damping = 0 * motor.damping
        play.stiffness = 0 * motor.stiffness
        play.solref_limit = [2 * spec.option.timestep, 1.0]
        play.solimp_limit = [0.99, 0.999, 1e-4, 0.5, 2.0]


def _has_ground(model: mujoco.MjModel) -> bool:
    """Whether anything solid stands still. A ball or a marker is no ground."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return bool((solid & (model.body_weldid[model.geom_bodyid] == 0)).any())


def _add_floor(spec: mujoco.MjSpec) -> None:
    floor = spec.worldbody.add_geom(name=PREFIX + "floor", type=mujoco.mjtGeom.mjGEOM_PLANE)
    floor.size = [0, 0, 1]
    floor.contype = floor.conaffinity = 2**31 - 1  # whatever groups the model's shapes are in


def _add_hold(spec: mujoco.MjSpec, root: mujoco.MjsBody) -> None:
    """A weld from the root to a mocap body: the last equality, and the last mocap body."""
    hook = spec.worldbody.add_body(name=PREFIX + "hook", mocap=True)
    weld = spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, objtype=_Object.mjOBJ_BODY, active=False)
    weld.name1 = hook.name
    weld.name2 = root.name
    weld.data[:11] = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1]  # the two frames coincide
    weld.solref = [max(0.01, 2 * spec.option.timestep), 1.0]
    weld.solimp = [0.99, 0.999, 0.001, 0.5, 2.0]


def _ignore_overlaps(spec: mujoco.MjSpec, robot: Robot) -> list[str]:
    """URDF has no way to say that links do not collide, and neighbours' shapes often overlap."""
    model = robot.source.model
    data = mujoco.MjData(model)
    joints = model.jnt_qposadr[robot.joint_ids]
    bodies = set()
    for pose in (model.qpos0[joints], robot.resting_pose()):
        data.qpos[joints] = pose
        Couplings(model, robot.joint_ids.tolist()).follow(data.qpos)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        bodies |= {tuple(sorted(pair)) for pair in model.geom_bodyid[data.contact.geom].tolist()}
    pairs = [[model.body(body).name for body in pair] for pair in sorted(bodies)]
    for first, second in pairs:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    names = listed(" and ".join(pair) for pair in pairs)
    return [f"links that overlap at rest never collide: {names}"] if pairs else []
