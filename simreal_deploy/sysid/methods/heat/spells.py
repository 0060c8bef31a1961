"""A former name, until its importer moves to `bins`."""

from simreal_deploy.sysid.methods.heat.bins import binned_segment

Spell = binned_segment
