"""Fits a contract to its network and robot, and refuses what does not fit."""

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.contract import Contract, EncoderSpec, ResidualSpec
from simreal_deploy.policy.graph import Graphs
from simreal_deploy.policy.images.frames import Frames
from simreal_deploy.policy.images.stack import FrameStack
from simreal_deploy.policy.motion import Motion
from simreal_deploy.policy.motion_source import read_frames
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.paced import PacedEncoder
from simreal_deploy.policy.signals import Signals
from simreal_deploy.policy.stage import Stage
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot


def rest_commands(contract: Contract, robot: Robot) -> tuple[MotorCommand, MotorCommand]:
    """The default pose, with the policy's gains and with those for standing."""
    names = robot.joint_names
    rest = MotorCommand.zeros(len(names))
    stand = MotorCommand.zeros(len(names))
    unnamed = dict(enumerate(names))
    for key in ("joints", "held_joints"):
        for place, joint in enumerate(getattr(contract, key)):
            with located(field=f"{key}[{place}].name"):
                index = robot.index(joint.name)
                if unnamed.pop(index, None) is None:
                    raise InputError(f"{names[index]!r} is listed twice; keep one")
            kp = joint.kp if joint.stand_kp is None else joint.stand_kp
            kd = joint.kd if joint.stand_kd is None else joint.stand_kd
            rest.data[:, index] = joint.default, 0.0, 0.0, joint.kp, joint.kd
            stand.data[:, index] = joint.default, 0.0, 0.0, kp, kd
    for index in [at for at in unnamed if robot.tendon_motors[at]]:  # no training export has them
        kp, kd = robot.source.gains(robot.joint_ids[index])
        rest.data[:, index] = stand.data[:, index] = robot.resting_pose()[index], 0.0, 0.0, kp, kd
        del unnamed[index]
    if unnamed:
        problem = (
            f"the robot also has {', '.join(unnamed.values())}; "
            "list each here with the `default`, `kp` and `kd` that hold it"
        )
        raise InputError(problem, field="held_joints")
    return rest, stand


def bind_observations(
    network: Network, owner: Contract | EncoderSpec | ResidualSpec, signals: Signals
) -> dict[str, Observation]:
    specs = owner.observations
    inputs = network.inputs
    motion = owner.motion if isinstance(owner, Contract) else None
    fed = [*owner.network.state, motion.graph.input if motion and motion.graph else None]
    fed += [] if isinstance(owner, ResidualSpec) else owner.image_inputs
    open_inputs = [name for name in inputs if name not in fed and len(inputs[name])]
    for name in specs:
        if name not in open_inputs:
            raise InputError(unknown("network input", name, open_inputs), field="observations")
    observations = {}
    for name in open_inputs:
        with located(field=f"observations.{name}"):
            if name not in specs:
                remedy = (
                    "give its terms, list it in `image_inputs` or, if it is recurrent, "
                    "list it in `network.state`"
                )
                raise InputError(f"is an input of the network; {remedy}")
            if inputs[name].dtype.kind != "f" and specs[name].rescales:
                raise InputError("is an input of integers; remove `mean`, `std` and `clip`")
            observations[name] = observation = Observation(specs[name], signals)
            if observation.size != (size := len(inputs[name])):
                remedy = "check the terms and their history"
                if size == observation.size * (rows := network.graph.fixed_batch):
                    remedy = f"its graph is fixed at a batch of {rows}, so export it with one of 1"
                raise InputError(
                    f"has {observation.size} values ({observation.sizes()}), but the network "
                    f"takes {size}; {remedy}"
                )
    return observations


def bind_images(contract: Contract, signals: Signals) -> None:
    for name, spec in contract.images.items():
        with located(field=f"images.{name}"):
            signals.images[name] = Frames(name, spec, contract.rate, signals.alive)


def bind_image_inputs(
    network: Network, owner: Contract | EncoderSpec, signals: Signals
) -> dict[str, FrameStack]:
    stacks = {}
    for name, spec in owner.image_inputs.items():
        open_inputs = [each for each in network.inputs if each not in owner.network.state]
        if name not in open_inputs:
            raise InputError(unknown("network input", name, open_inputs), field="image_inputs")
        with located(field=f"image_inputs.{name}"):
            stacks[name] = FrameStack(spec, signals.images, signals.batch)
            stacks[name].require_fit(network.graph.inputs[name].shape)
            stacks[name].require_type(network.graph.inputs[name].dtype)
    return stacks


def open_networks(bundle: Bundle, graphs: Graphs, batch: tuple[int, ...]) -> dict[str, Network]:
    """The policy's network and its encoders, by the names that terms know them by."""
    contract = bundle.contract
    specs = [("policy", "network", contract.network)] + [
        (name, f"encoders.{name}.network", each.network) for name, each in contract.encoders.items()
    ]
    networks = {}
    for name, field, spec in specs:
        with located(field=field):
            size = contract.output_size if name == "policy" else None
            networks[name] = Network(bundle.folder / spec.file, spec, graphs, batch, size)
    return networks


def bind_encoders(contract: Contract, signals: Signals) -> list[Stage]:
    stages: list[Stage] = []
    for name, spec in contract.encoders.items():
        network = signals.networks[name]
        with located(field=f"encoders.{name}"):
            images = bind_image_inputs(network, spec, signals)
            parts = network, bind_observations(network, spec, signals), images, f"{name}."
        if spec.every > 1 or spec.delay:
            stages.append(PacedEncoder(*parts, every=spec.every, delay=spec.delay))
        else:
            stages.append(Stage(*parts))
    return stages


def bind_motion(bundle: Bundle, network: Network, signals: Signals) -> Motion | None:
    if (spec := bundle.contract.motion) is None:
        return None
    with located(field="motion"):
        if spec.graph and bundle.contract.action.chunk:
            raise InputError("cannot go with action chunks; give the motion as a `file`")
        frames = read_frames(spec, bundle, network)
        frame_input = network.inputs[spec.graph.input] if spec.graph else None
        motion = Motion(spec, frames, signals, frame_input)
    signals.sources.append(motion)
    return motion


def check_sizes(contract: Contract, network: Network, signals: Signals) -> None:
    chunk = contract.action.chunk
    ticks = chunk.length if chunk else 1
    if len(network.action) != contract.output_size:
        duration = f" for {ticks} ticks" if ticks > 1 else ""
        raise InputError(
            f"drive {signals.action_size} joints{duration}, but the "
            f"network gives {len(network.action)} values; list one joint for each, or check "
            "`action.chunk`",
            field="action.groups",
        )
    if chunk and network.published:
        problem = "cannot go with a term that reads the policy's own output; use `network.state`"
        raise InputError(problem, field="action.chunk")
    for name in contract.encoders:
        if not signals.networks[name].published:
            problem = f"is read by no term; add {{term: network_output, network: {name}}}"
            raise InputError(problem, field=f"encoders.{name}")
    for name, frames in signals.images.items():
        if not frames.is_read:
            problem = "is read by no network; name it in `image_inputs`, or in a term `image`"
            raise InputError(problem, field=f"images.{name}")
        if name in signals.inputs:
            raise InputError("is also an extra input; rename one", field=f"images.{name}")
    for name, spec in contract.inputs.items():
        if name not in signals.inputs:
            raise InputError(unknown("input", name, signals.inputs), field="inputs")
        if spec.simulate and spec.simulate.size != signals.inputs[name]:
            problem = (
                f"gives {spec.simulate.size} values, but the policy reads {signals.inputs[name]}; "
                "describe the sensor that training had"
            )
            raise InputError(problem, field=f"inputs.{name}.simulate")
