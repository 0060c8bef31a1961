"""Works out a policy's conventions from its network and a trace."""

from simreal_deploy.importers.inference.infer import infer

__all__ = ["infer"]
