"""DROPO: a normal distribution for each parameter, by the likelihood of logged transitions."""
