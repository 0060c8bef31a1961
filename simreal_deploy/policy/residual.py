"""A second network, whose bounded output is added to the base's action."""

import functools

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.binding import bind_observations
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.policy.contract import ResidualSpec
from simreal_deploy.policy.graph import Graphs
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.signals import Signals
from simreal_deploy.policy.stage import Stage

PREFIX = "residual."  # before the name of each of its inputs, among the policy's


class Residual(Stage):
    """`total = base_action + clip(scale * network(observations), -limit, limit)`."""

    def __init__(
        self,
        spec: ResidualSpec,
        bundle: Bundle,
        signals: Signals,
        graphs: Graphs,
        base_action: Singles,
    ) -> None:
        names = signals.conventions.action_names
        size = signals.action_size
        with located(field="network"):
            network = Network(
                bundle.folder / spec.network.file, spec.network, graphs, signals.batch, size
            )
            if len(network.action) != size:
                raise InputError(
                    f"gives {len(network.action)} values, but the base's action has {size}; "
                    "export it with one for each, in the same order"
                )
        self._base = signals.view("base_action", size)
        self._added = signals.view("last_residual", size)
        self._own = signals.view("own_action", size), signals.view("own_clipped_action", size)
        self._clip = signals.for_all(
            spread(bundle.contract.action.clip, names, UNBOUNDED, "clip").T.copy()
        )
        self._keeps_own = spec.last_action == "base"
        super().__init__(network, bind_observations(network, spec, signals), prefix=PREFIX)
        self.observe.insert(0, functools.partial(np.copyto, self._base, base_action))
        self.infer.append(self._add)
        self._scale = signals.for_all(spread(spec.scale, names, 1.0, "scale"))
        self._high = signals.for_all(spread(spec.limit, names, 0.0, "limit"))
        if (self._high < 0).any():
            raise InputError("must be 0 or more; it bounds both signs", field="limit")
        self._low = -self._high
        self.total = np.zeros_like(self._base, np.float32)
        """The base's action and the residual together."""

    @property
    def added(self) -> Singles:
        """(outputs,) the residual of the last tick."""
        return self._added.T.astype(np.float32)

    def reset(self) -> None:
        super().reset()
        for values in (self._base, self._added, self.total, *self._own):
            values[:] = 0.0

    def _add(self) -> None:
        added = np.multiply(self.network.action, self._scale, out=self._added)
        np.maximum(added, self._low, out=added)
        np.minimum(added, self._high, out=added)
        self.total[...] = self._base + added
        if self._keeps_own:
            self._own[0][...] = self._base
            self._own[1][...] = self._base.clip(*self._clip)
