"""Planted cubes, and the printed tables of Geladi, Swerts and Lindgren (1994) with their misprints put right.

PCR1 of Table 6 is printed ten times too large. Band 4 should be -0.0459 in PCR3 and 1.413 in PLS5, band 6 should be
-1.972 for c = 1 in Table 7, and %SSX in Table 5 should be 6.41 at rank 1 and 99.99 at rank 5.
"""

import numpy as np

WAVELENGTH_NM = np.array([460, 500, 540, 580, 630, 680])

_UPPER = [0.988, 0.960, 0.915, 0.861, 0.826, 0.988, 0.943, 0.885, 0.851, 0.971, 0.922, 0.892, 0.981, 0.956, 0.990]
TABLE_2 = np.eye(6)
TABLE_2[np.triu_indices(6, 1)] = _UPPER
TABLE_2 = np.maximum(TABLE_2, TABLE_2.T)
TABLE_1_MEAN = np.array([79.8, 80.0, 92.9, 113.9, 89.3, 30.0])
TABLE_1_STD = np.array([44.8, 39.4, 42.0, 51.2, 42.2, 14.2])
TABLE_4 = [
    [0.401, 0.409, 0.415, 0.417, 0.408, 0.399],
    [-0.499, -0.421, -0.220, 0.152, 0.439, 0.556],
    [0.623, -0.047, -0.560, -0.409, 0.079, 0.350],
]
TABLE_6_PLS = [
    [-0.366, -0.376, -0.370, 0.321, 0.692, 0.243],
    [-0.387, -0.402, -0.406, 0.311, 0.700, 0.245],
    [1.155, -0.437, -2.526, 0.245, 1.445, 0.064],
    [0.570, 0.259, -3.599, 1.978, 0.761, -1.347],
    [-0.670, 2.597, -4.332, 1.413, 1.587, -2.181],
    [-0.698, 2.686, -4.403, 1.451, 1.499, -1.992],
]
TABLE_6_PCR = [
    [0.00056, 0.00051, 0.00056, 0.00069, 0.00055, 0.00017],
    [-0.512, -0.366, -0.163, 0.298, 0.574, 0.244],
    [1.208, -0.533, -2.303, -0.0459, 1.547, 0.296],
    [1.155, -0.767, -3.095, 1.836, 0.578, -0.720],
    [-0.463, 2.066, -3.981, 1.285, 1.894, -2.873],
    [-0.698, 2.686, -4.403, 1.451, 1.499, -1.992],
]
TABLE_7 = {
    1: [-0.668, 2.627, -4.375, 1.448, 1.489, -1.972],
    5: [-0.555, 2.413, -4.271, 1.439, 1.454, -1.895],
    10: [-0.434, 2.182, -4.156, 1.427, 1.415, -1.806],
    50: [0.116, 1.124, -3.580, 1.302, 1.244, -1.309],
    100: [0.389, 0.573, -3.203, 1.151, 1.172, -0.965],
    200: [0.574, 0.133, -2.782, 0.925, 1.133, -0.607],
    300: [0.619, -0.049, -2.521, 0.776, 1.118, -0.417],
    400: [0.618, -0.145, -2.330, 0.673, 1.106, -0.297],
    500: [0.600, -0.203, -2.179, 0.599, 1.091, -0.215],
    1000: [0.460, -0.307, -1.695, 0.415, 1.010, -0.021],
    5000: [-0.007, -0.298, -0.697, 0.232, 0.652, 0.138],
}

XX = np.array(
    [
        [89076430, 78914831, 83364289, 99405451, 76180981, 23778799],
        [78914831, 70698510, 75659356, 90458048, 69619970, 21926423],
        [83364289, 75659356, 82859482, 100512641, 78585906, 25157314],
        [99405451, 90458048, 100512641, 128192287, 103888655, 33680238],
        [76180981, 69619970, 78585906, 103888655, 86972987, 28559146],
        [23778799, 21926423, 25157314, 33680238, 28559146, 9526839],
    ],
    float,
)
XY = np.array([-6312610, -6480675, -6380525, 5530434, 11921811, 4195025], float)


def _orthonormal(pixels, count, across, seed):
    """Random columns that are orthonormal, and orthogonal to a constant and to the columns `across`."""
    random = np.random.default_rng(seed).standard_normal((pixels, count))
    return np.linalg.qr(np.column_stack([np.ones(pixels), *across, random]))[0][:, -count:]


def table_2_cube(rows=64, columns=64):
    """A cube with exactly the means, deviations and correlations of Tables 1 and 2."""
    unit = _orthonormal(rows * columns, 6, [], 0) @ np.linalg.cholesky(TABLE_2).T * np.sqrt(rows * columns)
    return (unit * TABLE_1_STD + TABLE_1_MEAN).T.reshape(6, rows, columns)


def appendix_strip():
    """A 6 × 512 × 50 cube and a y of 0 and 255 with exactly the appendix's X'X and X'y."""
    y = np.zeros(512 * 50)
    y[np.random.default_rng(1).choice(y.size, 727, replace=False)] = 255
    centred = y - y.mean()
    rest = np.linalg.cholesky(XX - np.outer(XY, XY) / (centred @ centred))
    x = np.outer(centred, XY) / (centred @ centred) + _orthonormal(y.size, 6, [centred], 2) @ rest.T
    return (x + TABLE_1_MEAN).T.reshape(6, 512, 50), y.reshape(512, 50).astype(np.uint8)


def mixed_cube(bands=6, rows=40, columns=50, seed=0):
    """Correlated float64 bands."""
    rng = np.random.default_rng(seed)
    mixing = rng.standard_normal((bands, bands)) * np.geomspace(1, 0.05, bands)
    return np.tensordot(mixing, rng.standard_normal((bands, rows, columns)), 1) * 100 + 2000


def patch_cube(seed=0, rows=60, columns=80, noise=0.01):
    """Four materials in vertical stripes, and their (row, column) labels."""
    spectra = np.array(
        [
            [0.8, 0.8, 0.8, 0.8, 0.8, 0.8],
            [0.1, 0.1, 0.15, 0.5, 0.7, 0.7],
            [0.1, 0.4, 0.5, 0.2, 0.1, 0.1],
            [0.6, 0.3, 0.1, 0.1, 0.1, 0.4],
        ]
    )
    labels = np.broadcast_to(np.arange(columns) * 4 // columns, (rows, columns))
    data = spectra.T[:, labels] + noise * np.random.default_rng(seed).standard_normal((6, rows, columns))
    return data.astype(np.float32), labels, spectra


def pixels_of(data):
    """(pixel, band) float64, as other libraries want it."""
    return np.asarray(data, np.float64).reshape(len(data), -1).T
