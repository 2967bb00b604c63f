"""Pytest plugin: run scikit-learn's installed array API tests on ``trnarray``.

scikit-learn is not edited. ``make sklearn`` has the command. The plugin selects the modules that
have such tests, and gives them trnarray on its default device as their one array library.
"""

import os
from pathlib import Path

os.environ["SCIPY_ARRAY_API"] = "1"


def namespaces(include_numpy_namespaces=True):
    yield "trnarray"


def combinations(include_numpy_namespaces=True):
    import trnarray

    device = str(trnarray.__array_namespace_info__().default_device())
    for dtype in ("float64", "float32"):
        yield "trnarray", device, dtype


def pytest_configure(config):
    import sklearn
    from sklearn.utils import _array_api, estimator_checks

    for module in (_array_api, estimator_checks):
        module.yield_namespaces = namespaces
        module.yield_namespace_device_dtype_combinations = combinations
    config.option.keyword = " and ".join(filter(None, ["trnarray", config.option.keyword]))
    if config.args_source != config.ArgsSource.ARGS:
        root = Path(sklearn.__file__).parent
        tests = sorted(root.rglob("test_*.py"))
        config.args = [str(path) for path in tests if b"yield_namespace" in path.read_bytes()]
        config.args.append(str(root / "tests" / "test_common.py"))
