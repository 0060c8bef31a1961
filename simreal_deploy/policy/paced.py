"""An encoder with a rate of its own."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from simreal_deploy.common.real_time import leave_real_time
from simreal_deploy.policy.images.stack import FrameStack
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.stage import Call, Stage


class PacedEncoder(Stage):
    """Runs at every so many ticks, and its outputs are held in between.

    With a delay it runs in a thread, and its outputs appear just so many ticks later. That tick
    waits for it if it must, so the result never depends on the computer.
    """

    def __init__(
        self,
        network: Network,
        observations: dict[str, Observation],
        images: dict[str, FrameStack],
        prefix: str,
        *,
        every: int,
        delay: int,
    ) -> None:
        buffers = {name: np.zeros_like(network.inputs[name]) for name in observations}
        super().__init__(network, observations, images, prefix, buffers)
        self.infer = [self._step]
        self._every = every
        self.delay = delay
        self._pool = ThreadPoolExecutor(1, "encoder", leave_real_time) if delay else None
        self._pending: Future[None] | None = None
        self._tick = 0

    def wait(self) -> None:
        """Until its thread is idle."""
        if self._pending is not None:
            self._pending.exception()

    def reset(self) -> None:
        self.wait()
        self._pending = None
        self._tick = 0
        super().reset()

    def _step(self) -> None:
        tick = self._tick
        self._tick += 1
        if self._pending is not None and (tick - self.delay) % self._every == 0:
            self._pending.result()
            self._pending = None
            self.network.carry_over()
        if tick % self._every:
            return
        for name, values in self.inputs.items():
            self.network.inputs[name][...] = values
        writes = self.take_images()
        if self._pool is not None and tick:
            self._pending = self._pool.submit(self._run, writes)
        else:  # the policy must not start without the encoder's outputs
            self._run(writes)
            self.network.carry_over()

    def _run(self, writes: list[Call]) -> None:
        for write in writes:
            write()
        self.network.run()
