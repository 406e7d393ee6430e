"""From scores to probabilities: softmax(sharpness × scores + offsets)."""

from typing import NamedTuple

import numpy as np
from scipy import special
lazy from scipy import optimize

from bovw._core.schema import Array

_USUAL_SHARPNESS = 3.0


class Calibration(NamedTuple):
    sharpness: float
    offsets: Array
    loss: float


def calibrate(scores: Array, targets: Array, weights: Array) -> Calibration:
    """Fit to scores of rows that were held out of training.

    Weak priors on both the sharpness and the offsets keep a handful of rows, all of them
    classified rightly, from passing for certainty.
    """
    offsets = np.zeros(scores.shape[1])
    present, targets = np.unique(targets, return_inverse=True)
    if len(present) < 2:
        return Calibration(_USUAL_SHARPNESS, offsets, 0.0)
    rows, scores = np.arange(len(scores)), scores[:, present]

    def objective(parameters: Array) -> tuple[float, Array]:
        excess, offsets = parameters[0], parameters[1:]
        sharpness = _USUAL_SHARPNESS * np.exp(excess)
        logs = special.log_softmax(sharpness * scores + offsets, axis=1)
        slopes = np.exp(logs)
        slopes[rows, targets] -= 1
        slopes *= weights[:, None]
        loss = -(weights * logs[rows, targets]).sum() + 2 * (parameters**2).sum()
        return loss, np.append(sharpness * (slopes * scores).sum(), slopes.sum(0)) + 4 * parameters

    start = np.zeros(1 + scores.shape[1])
    bounds = [(-8, 8)] + [(None, None)] * scores.shape[1]
    best = optimize.minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds)
    offsets[:] = best.x[1:].max()  # a class too rare to hold out needs the most help
    offsets[present] = best.x[1:]
    return Calibration(_USUAL_SHARPNESS * float(np.exp(best.x[0])), offsets, float(best.fun))
