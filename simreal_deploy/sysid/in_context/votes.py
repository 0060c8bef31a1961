"""What one step alone says of the parameters: a linear map, fitted in closed form.

A few hundred worlds suffice to fit it, where a network that read whole steps would learn them
by heart.
"""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats

POOLED = 4  # steps: votes are used as means, so what averages out should not count against them
FOLDS = 5
RIDGES = (0.002, 0.006, 0.02, 0.06, 0.2)  # for inputs of unit spread


def fit_votes(inputs: Floats, misses: Floats, sound: Flags) -> tuple[Floats, Floats]:
    """From (episodes, steps, ...) to the weights, (inputs, parameters), and each step's vote.

    An episode's votes come from weights that have not seen it, and so err as they will in use.
    """
    windows = np.lib.stride_tricks.sliding_window_view
    kept = windows(sound, POOLED, axis=1).all(axis=-1, keepdims=True)
    x, y = (windows(each, POOLED, axis=1).mean(axis=-1) * kept for each in (inputs, misses))
    folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
    grams = np.array([np.tensordot(x[f], x[f], ((0, 1), (0, 1))) for f in folds]) / kept.sum()
    moments = np.array([np.tensordot(x[f], y[f], ((0, 1), (0, 1))) for f in folds]) / kept.sum()
    eye = np.eye(x.shape[2])
    count = misses.shape[2]
    weights = np.zeros((len(eye), count))
    votes = np.zeros_like(misses)
    least = np.full(count, np.inf)
    for ridge in RIDGES:
        others = np.linalg.solve(grams.sum(0) - grams + ridge * eye, moments.sum(0) - moments)
        errors = sum(
            np.square(x[f] @ w - y[f]).sum(axis=(0, 1)) for f, w in zip(folds, others, strict=True)
        )
        better = errors < least
        least = np.minimum(errors, least)
        weights[:, better] = others.mean(axis=0)[:, better]
        for fold, own in zip(folds, others, strict=True):
            votes[fold, :, better] = inputs[fold] @ own[:, better]
    return weights, votes
