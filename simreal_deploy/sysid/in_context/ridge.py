"""Ridge regression from one step's features to the error of the twin's parameters.

A few hundred worlds suffice to fit this linear map. A network that read all the features would
overfit them.
"""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats

POOLED = 4  # steps that are averaged, as in use, so that noise which cancels is not penalised
FOLDS = 5
RIDGES = (0.002, 0.006, 0.02, 0.06, 0.2)  # for inputs of unit variance


def fit_ridge(inputs: Floats, targets: Floats, valid: Flags) -> tuple[Floats, Floats]:
    """Solves W = (X^T X / n + ridge I)^-1 X^T Y / n, with each parameter's own ridge.

    `inputs` is (episodes, steps, inputs), `targets` (episodes, steps, parameters), and `valid`
    (episodes, steps). Cross-validation over episodes chooses the ridges.

    It returns W, (inputs, parameters), averaged over the folds, and out-of-fold predictions of the
    targets. Those have the errors that predictions will have in use.
    """
    windows = np.lib.stride_tricks.sliding_window_view
    kept = windows(valid, POOLED, axis=1).all(axis=-1, keepdims=True)
    x, y = (windows(each, POOLED, axis=1).mean(axis=-1) * kept for each in (inputs, targets))
    folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
    grams = np.array([np.tensordot(x[f], x[f], ((0, 1), (0, 1))) for f in folds]) / kept.sum()
    moments = np.array([np.tensordot(x[f], y[f], ((0, 1), (0, 1))) for f in folds]) / kept.sum()
    eye = np.eye(x.shape[2])
    count = targets.shape[2]
    weights = np.zeros((len(eye), count))
    predictions = np.zeros_like(targets)
    least = np.full(count, np.inf)
    for ridge in RIDGES:
        fold_weights = np.linalg.solve(grams.sum(0) - grams + ridge * eye, moments.sum(0) - moments)
        errors = sum(
            np.square(x[f] @ w - y[f]).sum(axis=(0, 1))
            for f, w in zip(folds, fold_weights, strict=True)
        )
        better = errors < least
        least = np.minimum(errors, least)
        weights[:, better] = fold_weights.mean(axis=0)[:, better]
        for fold, own in zip(folds, fold_weights, strict=True):
            predictions[fold, :, better] = inputs[fold] @ own[:, better]
    return weights, predictions
