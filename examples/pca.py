"""Principal components through scikit-learn, in float32 (`pip install scikit-learn`).

SCIPY_ARRAY_API=1 python examples/pca.py [rows] [columns]
"""

import sys

import numpy
import sklearn
from sklearn.decomposition import PCA

import trnarray


def samples(rows=200_000, columns=1024):
    """Return noise with eight strong directions in it."""
    rng = numpy.random.default_rng(0)
    data = rng.standard_normal((rows, columns), numpy.float32)
    strengths = numpy.linspace(2, 0.6, 8, dtype=numpy.float32)[:, None]
    data += data[:, :8] @ (strengths * rng.standard_normal((8, columns), numpy.float32))
    return data


def components(np, data, count=8):
    """Return the variance along the leading directions, and the data projected on them."""
    with sklearn.config_context(array_api_dispatch=True):
        pca = PCA(count, svd_solver="covariance_eigh")
        projected = pca.fit_transform(np.asarray(data))
    return pca.explained_variance_, projected


if __name__ == "__main__":
    print("explained variance:", components(trnarray, samples(*map(int, sys.argv[1:])))[0])
