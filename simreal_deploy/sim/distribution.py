"""A world's distributions, which a bundle's objects share."""

from simreal_deploy.common.distribution import SIGMAS, Distribution, Scalar, Value, Vector, span

__all__ = ["SIGMAS", "Distribution", "Scalar", "Value", "Vector", "span"]
