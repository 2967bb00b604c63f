"""scikit-learn's estimators do their heavy work in kernels."""

import os
import subprocess
import sys

# SciPy reads its switch on import, so this runs in a process of its own.
SCRIPT = """
import numpy as np, sklearn, trnarray as xp
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

sklearn.set_config(array_api_dispatch=True)
rng = np.random.default_rng(0)
a = (rng.standard_normal((16384, 256)) * np.linspace(1, 10, 256)).astype(np.float32)
b = a @ rng.standard_normal(256).astype(np.float32)
for estimator, learnt, heavy in [
    (PCA(8, svd_solver="covariance_eigh"), "explained_variance_", "matmul"),
    (PCA(8, svd_solver="full"), "explained_variance_", "linalg.svd"),
    (Ridge(solver="svd"), "coef_", "linalg.svd"),
]:
    want = getattr(estimator.fit(a, b), learnt)
    with xp.config(device="sim", placement="auto"), xp.profile() as p:
        got = getattr(estimator.fit(xp.asarray(a), xp.asarray(b)), learnt)
    assert {record.route for record in p.records if record.op == heavy} == {"nki"}, str(p)
    assert got.device == "sim"
    xp.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
"""


def test_pca_and_ridge_reach_the_kernels_under_auto():
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
