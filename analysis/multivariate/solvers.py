"""PLS, PCR and ridge regression from X'X and X'Y alone.

Every function takes a stack of problems, `xx` as (set, band, band) and `yx` as (set, y, band), so that all the folds
of a cross-validation are solved at once. Coefficients are (set, model, y, band).
"""

from dataclasses import dataclass

import numpy as np

from bandrig.analysis.multivariate.components import NULL_SHARE
from bandrig.analysis.multivariate.moments import Floats, Moments


@dataclass(frozen=True, eq=False)
class Latent:
    """The models of rank 1, 2 ... with their (set, component, band) weights and (set, component, y) loadings of y.

    `ssx` is the (set, component) sum of squares of X that each component takes.
    """

    coefficients: Floats
    weights: Floats
    y_loadings: Floats
    ssx: Floats


def _over(top: Floats, bottom: Floats, usable: object) -> Floats:
    """The quotient where `usable`, otherwise 0."""
    return top / np.where(np.asarray(usable), bottom, np.inf)


def kernel_pls(xx: Floats, yx: Floats, ranks: int) -> Latent:
    """Kernel PLS (Lindgren, Geladi and Wold 1993), deflating only X'Y as Dayal and MacGregor (1997) showed.

    Once X has nothing more to say of y, further components are zero and the model stays as it is.
    """
    sets, targets, bands = yx.shape
    weights, rotations, loadings = np.zeros((3, sets, ranks, bands))
    y_loadings, ssx = np.zeros((sets, ranks, targets)), np.zeros((sets, ranks))
    least_square = NULL_SHARE * xx.trace(axis1=1, axis2=2)[:, None, None]
    least_size = NULL_SHARE * np.sqrt((yx**2).sum(axis=(1, 2), keepdims=True))
    for rank in range(ranks):
        weight = yx
        if targets > 1:
            mixture = np.linalg.eigh(yx @ yx.swapaxes(1, 2))[1][:, None, :, -1]
            weight = np.sign(np.take_along_axis(mixture, np.abs(mixture).argmax(2, keepdims=True), 2)) * mixture @ yx
        size = np.sqrt(weight @ weight.swapaxes(1, 2))
        weight = _over(weight, size, size > least_size)
        rotation = weight - weight @ loadings.swapaxes(1, 2) @ rotations
        product = rotation @ xx
        square = product @ rotation.swapaxes(1, 2)
        inverse = _over(np.ones(1), square, square > least_square)
        y_loading = yx @ rotation.swapaxes(1, 2) * inverse
        yx = yx - y_loading * product
        weights[:, rank], rotations[:, rank] = (weight * (inverse > 0))[:, 0], rotation[:, 0]
        loadings[:, rank], y_loadings[:, rank] = (product * inverse)[:, 0], y_loading[..., 0]
        ssx[:, rank] = (product @ product.swapaxes(1, 2) * inverse)[:, 0, 0]
    return Latent(np.cumsum(y_loadings[..., None] * rotations[:, :, None], axis=1), weights, y_loadings, ssx)


def pcr(values: Floats, axes: Floats, yx: Floats, ranks: int) -> Latent:
    """Principal component regression, from the `principal_axes` of X'X."""
    values, axes = values[:, :ranks], axes[:, :ranks]
    y_loadings = _over(axes @ yx.swapaxes(1, 2), values[..., None], values[..., None] > 0)
    return Latent(np.cumsum(y_loadings[..., None] * axes[:, :, None], axis=1), axes, y_loadings, values)


def discriminant(total: Moments, coefficients: Floats) -> Floats:
    """(class, y + 1) linear discriminants of the predictions of a y of classes, from the moments of [X, Y].

    The strongest prediction alone loses every class that lies between others (Hastie, Tibshirani and Buja 1994).
    """
    bands = coefficients.shape[1]
    share, covariance = total.mean[bands:], total.scatter / total.count
    means = _over(covariance[bands:, :bands] @ coefficients.T, share[:, None], share[:, None] > 0)
    values, axes = np.linalg.eigh(coefficients @ covariance[:bands, :bands] @ coefficients.T)
    real = values > 1e-10 * values[-1]
    whitening = axes[:, real] / np.sqrt(values[real])
    means = means @ whitening
    within = (1 + 1e-6) * np.eye(real.sum()) - means.T * share @ means
    weights = np.linalg.solve(within, means.T).T
    offsets = np.log(np.maximum(share, 1e-300)) - (weights * means).sum(axis=1) / 2
    weights = weights @ whitening.T
    # The mean prediction is the mean of y, which is each class's share.
    return np.column_stack([weights, np.where(share > 0, offsets - weights @ share, -1e30)])


def ridge(values: Floats, axes: Floats, yx: Floats, constants: Floats) -> Floats:
    """(X'X + cI)⁻¹ X'y for each c, from the `principal_axes` of X'X. With c = 0 it is MLR, of least norm."""
    values = values[:, None, None, :]
    along = (yx @ axes.swapaxes(1, 2))[:, None]
    return _over(along, values + constants[:, None, None], values > 0) @ axes[:, None]
