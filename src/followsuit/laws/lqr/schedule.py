"""A gain that changes along the motion, as a quadratic in a few features of the state, input and time."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.plants.plant import Symbols

FEATURES = 5
RIDGE = 1e-5


def fit(points: Array, K: Array, plain: Array, periodic: Array) -> tuple[dict[str, Array], Array]:
    """The parameters of `scheduled` for each agent, and the gains that they give at the samples.

    `points` is (agent, time, variable) and `K` is (agent, time, input, state). The features are the
    principal components of the variables that are `plain`, and of the sines and cosines of the `periodic`.
    """
    signals, used = (
        np.concatenate([points, np.sin(points), np.cos(points)], -1),
        np.r_[plain, periodic, periodic],
    )
    sizes = np.where(np.r_[plain, 0 * periodic, 0 * periodic], np.sqrt((signals**2).mean(axis=1)) + 1e-3, 1)
    scales = (used / sizes)[:, None]
    centre = signals.mean(axis=1, keepdims=True)
    _, spreads, axes = np.linalg.svd((signals - centre) * scales, full_matrices=False)
    spreads = spreads / np.sqrt(points.shape[1]) + 1e-9
    count = min(FEATURES, (spreads > 0.01 * spreads[:, :1]).sum(axis=1).max())
    axes = axes[:, :count] * scales / spreads[:, :1, None]
    features = signals @ axes.mT
    low, high, middle = features.min(axis=1), features.max(axis=1), centre @ axes.mT

    first, second = np.triu_indices(count)
    features = features - middle
    terms = np.concatenate([features, features[..., first] * features[..., second]], axis=-1)
    gains, means = K.reshape(*K.shape[:2], -1), terms.mean(axis=1, keepdims=True)
    gram = (terms - means).mT @ (terms - means) + RIDGE * points.shape[1] * np.eye(terms.shape[-1])
    slopes = np.linalg.solve(gram, (terms - means).mT @ gains)
    slopes[:, :, np.abs(gains).max(axis=(0, 1)) < 1e-9 * np.abs(gains).max()] = 0
    constant = gains.mean(axis=1, keepdims=True) - means @ slopes
    parameters = {
        "K": constant.reshape(K[:, 0].shape),
        "K slopes": slopes.mT,
        "feature axes": axes,
        "feature range": np.stack([low, middle[:, 0], high], axis=-1),
    }
    return parameters, (constant + terms @ slopes).reshape(K.shape)


def scheduled(p: Symbols, point: SX) -> SX:
    """K at the state, input and time in `point`. Each feature is kept within the range that was fitted."""
    if "K slopes" not in p:
        return p["K"]
    low, middle, high = ca.horzsplit(p["feature range"])
    features = between(p["feature axes"] @ stack(point, ca.sin(point), ca.cos(point)), low, high) - middle
    first, second = (each.tolist() for each in np.triu_indices(features.numel()))
    change = p["K slopes"] @ stack(features, features[first] * features[second])
    return p["K"] + ca.reshape(change, p["K"].shape[::-1]).T
