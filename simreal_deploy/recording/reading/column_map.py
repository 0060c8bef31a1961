"""Maps the fields of each topic to a log's columns."""

from dataclasses import replace

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.names import repeated
from simreal_deploy.recording.reading import controller_state, roles
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.table import PER_JOINT, Columns
from simreal_deploy.recording.reading.unitree_log import UnitreeColumns

_TARGETS = {"position": "target_pos", "velocity": "target_vel", "effort": "torque"}
_FIELDS = {
    roles.STATES: {"position": "joint_pos", "velocity": "joint_vel", "effort": "joint_torque"},
    roles.COMMANDS: _TARGETS,
    roles.GAINS: {"position": "kp", "velocity": "kd"},
    roles.IMU: {
        "orientation": "base_quat",
        "angular_velocity": "base_ang_vel",
        "linear_acceleration": "base_lin_acc",
    },
    roles.ODOM: {
        "position": "base_pos",
        "linear": "base_lin_vel",
        "orientation": "base_quat",
        "angular": "base_ang_vel",
    },
    roles.POLICY: {"command": "command", "joint_temperature": "joint_temperature"},
}


class ColumnMap:
    def __init__(self, types: dict[str, str], options: LogOptions, notes: list[str]) -> None:
        self._types = types
        self._options = options
        self._notes = notes
        self._unitree: UnitreeColumns | None = None
        self.robot_joints: list[str] = []
        """The order of a policy's joint temperatures, where our robot measures them."""

    def columns(self, role: str, block: Block) -> Block | None:
        """The same messages, with columns as their fields and the joints as their names."""
        kind = self._types[block.topic]
        names = block.names
        if role == roles.MODE:
            fields: Columns = {"mode": np.full(len(block), block.texts["data"][0])}
        elif kind in roles.LOW_STATES + roles.LOW_COMMANDS:
            if self._unitree is None:
                self._unitree = UnitreeColumns(self._options.robot, kind, self.note)
            read = self._unitree.state if role == roles.STATES else self._unitree.command
            names = self._unitree.joint_names
            fields = read(block)
        elif kind == roles.CONTROLLER_STATE:
            read = controller_state.state if role == roles.STATES else controller_state.command
            fields = read(block)
        elif role == roles.CMD_VEL:
            fields = {"command": np.hstack([block["linear"][:, :2], block["angular"][:, 2:]])}
        elif role == roles.COMMANDS and kind == roles.ARRAY:
            names = list(self._options.joint_order)
            fields = self._array(block)
        else:
            fields = {to: block[key] for key, to in _FIELDS[role].items() if key in block}
        if role == roles.POLICY and not (names := self.robot_joints):
            fields.pop("joint_temperature", None)
        if "base_quat" in fields and not fields["base_quat"].any():
            del fields["base_quat"]  # a driver that has no orientation, and does not say so
        if twice := repeated(names):
            raise InputError(f"names {twice!r} twice; fix its publisher", field=block.topic)
        for key in [key for key in fields if key in PER_JOINT]:
            if (count := fields[key].shape[1]) != len(names):
                del fields[key]
                self.note(
                    f"{block.topic}: {count} values of {key} for {len(names)} names: left out"
                )
        # ros2_control fills in NaN for an interface that a joint does not have.
        fields = {
            key: values
            for key, values in fields.items()
            if key == "mode" or not np.isnan(values).all()
        }
        return replace(block, fields=fields, texts={"name": names}) if fields else None

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _array(self, block: Block) -> Columns:
        if "data" not in block:
            return {}
        count = block["data"].shape[1]
        kind = self._options.command_kind
        if count != len(self._options.joint_order):
            problem = f"has {count} values without names; list their {count} joints with"
            raise InputError(f"{problem} --joint-order A,B,...", field=block.topic)
        if kind is None:
            name = block.topic.lower().replace("torque", "effort")
            word = next((word for word in _TARGETS if word in name), "position")
            self.note(f"{block.topic} commands each joint's {word}; --command-kind sets another")
        return {_TARGETS[kind or word]: block["data"]}
