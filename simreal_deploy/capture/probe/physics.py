"""Watches MuJoCo: the controls of each step, and whatever a script might read for its policy."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

_SENSORS = {
    "GYRO": "base_ang_vel",
    "VELOCIMETER": "base_lin_vel",
    "ACCELEROMETER": "base_lin_acc",
    "FRAMEQUAT": "base_quat",
}
_MODEL_ARRAYS = (
    *("jnt_type", "jnt_qposadr", "jnt_dofadr", "jnt_bodyid", "body_rootid", "dof_damping"),
    *("actuator_trntype", "actuator_trnid", "actuator_gear", "actuator_gainprm"),
    *("actuator_biastype", "actuator_biasprm"),
)
BEND = 0.3  # rad of each joint, in a pose that tells the frames of different bodies apart
_IMU_WORDS = ("imu", "torso", "trunk", "pelvis", "base")


class Physics:
    def __init__(self, before_step: Callable[[], None], after_step: Callable[[], None]) -> None:
        self.model: Any = None
        self.data: Any = None
        self.steps: dict[str, list[Any]] = {key: [] for key in ("qpos", "qvel", "ctrl", "applied")}
        """The state before each step, and the controls that it ran with."""
        self.count = 0
        self.was_reset = False
        self._before_step = before_step
        self._after_step = after_step
        self._time = 0.0
        self._frames: list[tuple[str, Any, int]] | None = None

    def watch(self, mujoco: Any) -> None:
        self._mujoco = mujoco
        self._forward = mujoco.mj_forward
        step = mujoco.mj_step
        second_half = mujoco.mj_step2
        make = mujoco.MjData.__init__

        def watched_step(m: Any, d: Any, nstep: int = 1) -> None:
            for _ in range(nstep):
                self._step(step, m, d)

        def watched_make(data: Any, *args: Any, **keys: Any) -> None:
            make(data, *args, **keys)
            if args and isinstance(args[0], mujoco.MjModel):
                self._refresh(args[0], data)

        def watched_reset(reset: Any, m: Any, d: Any, *more: Any, **keys: Any) -> None:
            reset(m, d, *more, **keys)
            self._refresh(m, d)

        mujoco.mj_step = watched_step
        mujoco.mj_step2 = lambda m, d: self._step(second_half, m, d)
        mujoco.MjData.__init__ = watched_make
        for name in ("mj_resetData", "mj_resetDataKeyframe"):
            setattr(mujoco, name, functools.partial(watched_reset, getattr(mujoco, name)))

    def _refresh(self, model: Any, data: Any) -> None:
        """Fill in the sensors, or a first observation shows a quaternion of four zeros."""
        if not self.count:
            callback = self._mujoco.get_mjcb_control()
            self._mujoco.set_mjcb_control(None)
            self._forward(model, data)
            self._mujoco.set_mjcb_control(callback)
            self.model = model
            self.data = data
            self._frames = None

    def _step(self, step: Any, model: Any, data: Any) -> None:
        self.was_reset = self.count > 0 and (data is not self.data or data.time < self._time)
        if data is not self.data:
            self._frames = None
        self.model = model
        self.data = data
        self._before_step()
        self._time = data.time
        qpos = data.qpos.copy()
        qvel = data.qvel.copy()
        step(model, data)  # a control callback sets the controls in here
        for rows, row in zip(self.steps.values(), (qpos, qvel, data.ctrl, data.qfrc_applied)):
            rows.append(np.array(row))
        self.count += 1
        self._after_step()

    def forget(self) -> None:
        self.count = 0
        for rows in self.steps.values():
            rows.clear()

    def readings(self) -> dict[str, Any]:
        """By `signal/source`, as the script would find them now, stale or not."""
        mujoco = self._mujoco
        model = self.model
        data = self.data
        found = {"qpos": data.qpos.copy(), "qvel": data.qvel.copy()}
        if self._frames is None:
            self._frames = self._find_frames()
            self._sensors = self._find_sensors()
        for label, kind, index in self._frames:
            quat = np.zeros(4)
            twist = np.zeros(6)
            is_site = kind == mujoco.mjtObj.mjOBJ_SITE
            mujoco.mju_mat2Quat(quat, (data.site_xmat if is_site else data.xmat)[index])
            mujoco.mj_objectVelocity(model, data, kind, index, twist, 1)
            found[f"base_quat/{label}"] = quat if is_site else data.xquat[index].copy()
            found[f"base_ang_vel/{label}"] = twist[:3]
            found[f"base_lin_vel/{label}"] = twist[3:]
        for key, where in self._sensors.items():
            found[key] = data.sensordata[where].copy()
        for key, values, sensor, addresses in (
            ("sensed_qpos", data.qpos, "JOINTPOS", model.jnt_qposadr),
            ("sensed_qvel", data.qvel, "JOINTVEL", model.jnt_dofadr),
        ):
            own = model.sensor_type == int(getattr(mujoco.mjtSensor, f"mjSENS_{sensor}"))
            found[key] = values.copy()
            found[key][addresses[model.sensor_objid[own]]] = data.sensordata[model.sensor_adr[own]]
        found["joint_torque"] = data.qfrc_actuator.copy()
        return found

    def _label(self, kind: Any, index: int) -> str:
        model = self.model
        if kind == self._mujoco.mjtObj.mjOBJ_SITE:
            body = model.body(model.site_bodyid[index]).name
            return f"the site {model.site(index).name} of {body}"
        return f"the body {model.body(index).name}"

    def _find_frames(self) -> list[tuple[str, Any, int]]:
        """Sites and bodies that may serve as the IMU."""
        model = self.model
        kinds = self._mujoco.mjtObj
        types = [int(getattr(self._mujoco.mjtSensor, f"mjSENS_{name}")) for name in _SENSORS]
        inertial = np.isin(model.sensor_type, types)
        on_site = model.sensor_objtype[inertial] == int(kinds.mjOBJ_SITE)
        sensed = set(zip(on_site.tolist(), model.sensor_objid[inertial].tolist()))
        frames = []
        for kind, count, named in (
            (kinds.mjOBJ_SITE, model.nsite, model.site),
            (kinds.mjOBJ_XBODY, model.nbody, model.body),
        ):
            for index in range(count):
                is_sensed = (kind == kinds.mjOBJ_SITE, index) in sensed
                is_root = kind == kinds.mjOBJ_XBODY and 0 < index == model.body_rootid[index]
                if is_sensed or is_root or any(w in named(index).name.lower() for w in _IMU_WORDS):
                    frames.append((self._label(kind, index), kind, index))
        return frames

    def _find_sensors(self) -> dict[str, slice]:
        model = self.model
        kinds = self._mujoco.mjtObj
        placed = [int(kind) for kind in (kinds.mjOBJ_SITE, kinds.mjOBJ_BODY, kinds.mjOBJ_XBODY)]
        found = {}
        for name, signal in _SENSORS.items():
            wanted = int(getattr(self._mujoco.mjtSensor, f"mjSENS_{name}"))
            for sensor in np.flatnonzero(model.sensor_type == wanted):
                if model.sensor_objtype[sensor] in placed:
                    label = self._label(
                        kinds(model.sensor_objtype[sensor]), model.sensor_objid[sensor]
                    )
                    start = model.sensor_adr[sensor]
                    found[f"{signal}/{label}"] = slice(start, start + model.sensor_dim[sensor])
        return found

    def description(self) -> dict[str, Any]:
        """Of the model as it is now, since scripts set gains and the timestep after loading."""
        model = self.model
        arrays = {name: np.array(getattr(model, name)) for name in _MODEL_ARRAYS}
        arrays["joint_names"] = np.array([model.joint(at).name for at in range(model.njnt)])
        arrays["body_names"] = np.array([model.body(at).name for at in range(model.nbody)])
        arrays["timestep"] = np.array(model.opt.timestep)
        mujoco = self._mujoco
        mujoco.set_mjcb_control(None)
        bent = mujoco.MjData(model)
        bent.qpos[model.jnt_qposadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)]] += BEND
        mujoco.mj_kinematics(model, bent)
        arrays["bent_qpos"] = bent.qpos.copy()
        for label, kind, index in self._find_frames():
            axes = (bent.site_xmat if kind == mujoco.mjtObj.mjOBJ_SITE else bent.xmat)[index]
            arrays[f"joint_axes/{label}"] = bent.xaxis @ axes.reshape(3, 3)
        return arrays
