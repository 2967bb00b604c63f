"""The examples in NumPy's docstrings print the same when every array is ours."""

import builtins
import contextlib
import doctest
import functools
import io
import re
import warnings

import numpy as np
from dropin_support import IMPORTER, script_globals

# These plot, write files, or show times, addresses, fresh entropy or uninitialised memory.
LEFT_OUT = re.compile(
    r"plt\b|matplotlib|timeit|\bids?\(|empty|np\.ndarray\(|default_rng\(\)|ctypes|__array_interface__"
    r"|tempfile|\.save|tofile|\.info\(|show_|set_printoptions|seterr|setbufsize|as_strided"
    r"|recarray\(|for iteration in|torch|scipy"
)
# What docs/scripts.md says will differ: the type, and who owns the memory.
DIFFERENT = re.compile(r"type\(|\.base\b|\.flags$|OWNDATA|a\.resize\(\(1, 1")


@functools.cache
def expected(statements):
    return list(printed(statements, builtins.__import__))


def docstrings():
    seen = set()
    for space in (np, np.linalg, np.fft, np.ndarray, np.ufunc, np.ma, np.lib.stride_tricks):
        for name in dir(space):
            doc = getattr(getattr(space, name, None), "__doc__", None) if name[0] != "_" else None
            if doc and ">>>" in doc and doc not in seen:
                seen.add(doc)
                yield (
                    name,
                    [example.source for example in doctest.DocTestParser().get_examples(doc)],
                )


def printed(statements, importer):
    names = script_globals(importer)
    for statement in statements:
        if LEFT_OUT.search(statement):
            continue
        with contextlib.redirect_stdout(io.StringIO()) as output, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                exec(compile(statement, "<example>", "single"), names)
            except Exception as error:
                print(type(error))
        yield statement.strip(), re.sub(r"0x[0-9a-f]+", "", output.getvalue())


def test_numpys_examples_print_the_same(every_array_ours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compared, wrong = 0, []
    for name, statements in docstrings():
        for (statement, ours), (_, theirs) in zip(
            printed(statements, IMPORTER), expected(tuple(statements)), strict=True
        ):
            compared += 1
            if ours != theirs and not DIFFERENT.search(statement):
                wrong.append(f"{name}: {statement}\n{theirs[:300]}but\n{ours[:300]}")
    assert not wrong, "\n".join(wrong)
    assert compared > 4000
