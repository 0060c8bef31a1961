"""One network of a policy, with the observations that feed it."""

import functools
from collections.abc import Callable, Mapping

from simreal_deploy.common.arrays import Singles
from simreal_deploy.policy.images.stack import FrameStack
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.observation import Observation

Call = Callable[[], object]


class Stage:
    """A tick makes the calls of `observe` and then those of `infer`, one stage after another.

    They are lists, so that a policy pays only for the parts that it has.
    """

    def __init__(
        self,
        network: Network,
        observations: dict[str, Observation],
        images: dict[str, FrameStack] | None = None,
        prefix: str = "",
        buffers: Mapping[str, Singles] | None = None,
    ) -> None:
        """`buffers` take the observations, where the network's own inputs do not."""
        self.network = network
        self.observations = observations
        """By the network's input."""
        self.images = images or {}
        """By the network's input."""
        self.prefix = prefix
        """Before the name of each of its inputs, among the policy's."""
        self.inputs = {name: (buffers or network.inputs)[name] for name in observations}
        self.observe: list[Call] = [
            functools.partial(observation.write, self.inputs[name])
            for name, observation in observations.items()
        ]
        self.infer: list[Call] = [network.advance]
        if self.images:
            self.infer.insert(0, self._write_images)

    def take_images(self) -> list[Call]:
        """Choose this tick's frames. The calls write them to the network, in any thread."""
        return [stack.take(self.network.inputs[name]) for name, stack in self.images.items()]

    def _write_images(self) -> None:
        for write in self.take_images():
            write()

    def reset(self) -> None:
        self.network.reset()
        for observation in self.observations.values():
            observation.reset()
