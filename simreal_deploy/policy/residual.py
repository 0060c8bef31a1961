"""A second network, whose bounded output is added to the base's action."""

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.binding import bind_observations
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.policy.contract import ResidualSpec
from simreal_deploy.policy.network import Network, Sessions
from simreal_deploy.policy.signals import Signals

PREFIX = "residual."  # before the name of each of its inputs, among the policy's


class Residual:
    """`total = base_action + clip(scale * network(observations), -limit, limit)`, each (outputs,).

    After the base network has run, call `observe` and `infer`, and read `total`.
    """

    def __init__(
        self, spec: ResidualSpec, bundle: Bundle, signals: Signals, sessions: Sessions
    ) -> None:
        names = signals.conventions.action_names
        size = signals.action_size
        with located(field="network"):
            network = Network(bundle.folder / spec.network.file, spec.network, sessions)
            self.network = network
            if network.action.size != size:
                raise InputError(
                    f"gives {network.action.size} values, but the base's action has {size}; "
                    "export it with one for each, in the same order"
                )
        self._base = signals.view("base_action", size)
        self._added = signals.view("last_residual", size)
        self._own = signals.view("own_action", size), signals.view("own_clipped_action", size)
        self._clip = spread(bundle.contract.action.clip, names, UNBOUNDED, "clip").T.copy()
        self._keeps_own = spec.last_action == "base"
        self.observations = bind_observations(network, spec, signals)
        self._writes = [
            (observation.write, network.inputs[name].reshape(-1))
            for name, observation in self.observations.items()
        ]
        self._scale = spread(spec.scale, names, 1.0, "scale")
        self._high = spread(spec.limit, names, 0.0, "limit")
        if (self._high < 0).any():
            raise InputError("must be 0 or more; it bounds both signs", field="limit")
        self._low = -self._high
        self.total = np.zeros(size, np.float32)
        """The base's action and the residual together."""

    @property
    def added(self) -> Singles:
        """(outputs,) the residual of the last tick."""
        return self._added.astype(np.float32)

    def reset(self) -> None:
        self.network.reset()
        for values in (self._base, self._added, self.total, *self._own):
            values[:] = 0.0

    def observe(self, base_action: Singles) -> None:
        self._base[...] = base_action
        for write, values in self._writes:
            write(values)

    def infer(self) -> None:
        self.network.advance()
        added = np.multiply(self.network.action, self._scale, out=self._added)
        np.maximum(added, self._low, out=added)
        np.minimum(added, self._high, out=added)
        self.total[...] = self._base + added
        if self._keeps_own:
            self._own[0][...] = self._base
            self._own[1][...] = self._base.clip(*self._clip)
