"""Run a piece of a script in this process, as under `python` or as under `run`."""

import builtins
import textwrap

import numpy as np

from trnarray._dropin import imports, mirror

IMPORTER = mirror.Importer(builtins.__import__, imports.for_script)


def script_globals(importer=IMPORTER):
    name = "__main__" if importer is IMPORTER else "plain"
    names = {"__name__": name, "__builtins__": vars(builtins) | {"__import__": importer}}
    exec("import numpy as np; np.random.seed(0)", names)
    return names


def executed(code, importer=IMPORTER):
    """Return the variables that `code` leaves."""
    names = script_globals(importer)
    exec(compile(textwrap.dedent(code), "<script>", "exec"), names)
    return names


def assert_alike(ours, theirs, rtol=1e-9):
    assert ours.__class__ is type(theirs), (ours, theirs)
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, rtol)
    elif (
        isinstance(theirs, np.ndarray | np.number | float) and np.asarray(theirs).dtype.kind in "fc"
    ):
        finite = np.asarray(theirs)[np.isfinite(theirs)]
        scale = float(np.abs(finite).max(initial=0))
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol, rtol * scale, strict=True)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)
    else:
        assert ours == theirs, (ours, theirs)


def assert_same_result(code, rtol=1e-9):
    """`code` leaves the same `result` both ways, in the same types."""
    assert_alike(executed(code)["result"], executed(code, builtins.__import__)["result"], rtol)
