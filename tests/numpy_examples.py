"""Run the examples in NumPy's docstrings twice, with `np` as NumPy and as trnarray, and compare.

`python tests/numpy_examples.py [-v]` prints the counts; with -v, every difference too.
"""

import ast
import contextlib
import doctest
import io
import re
import sys
import tempfile
import types
import warnings
from collections import Counter

import numpy as np

import trnarray as xp

SAME = "same"
NOT_OFFERED = "uses a name that is not offered"
DELIBERATE = "another documented difference"
WRONG = "wrong"
LARGEST_COPY = 1 << 27  # The example of `shares_memory` makes strided views of gigabytes.

# For each docstring, a pattern for the statements that docs/numpy.md says will differ.
DIFFERENCES = {
    "arange": r"print\(x2\)",  # A scalar's repr and type.
    "bitwise_left_shift": r"type\(",
    "atleast_2d": r"\.base is",
    "atleast_3d": r"\.base is",
    "ndarray.base": r"\.base is",
    "ndarray": r"np\.ndarray\(shape",  # Its memory is not initialised.
    "ndarray.fill": r"^a$",  # It shows the class of an array among objects.
    "cumsum": r"cumsum\(\)\[-1\]",  # These show NumPy's rounding errors, which the kernel lacks.
    "cumulative_sum": r"cumulative_sum\(c\)\[-1\]",
    "unique_values": r"",  # Ours are sorted.
    "linalg.eig": r"",  # Ours are always complex.
    "linalg.eigvals": r"",
}
# The same for what NumPy leaves free, and a kernel chooses in its own way.
FREE = {
    **dict.fromkeys(["median", "percentile", "quantile"], r"^assert not"),  # A spoilt input.
    "partition": r"^p2( = .*)?$",
    "linalg.eigh": r"^(eigenvalues, |wa, )?(eigenvectors|va)( = .*)?$",  # Phases.
    "linalg.svd": r"^U, S, Vh = ",
    "linalg.inv": r"^(a @ inv\(a\)|cond\(a\)|sigma\.max.*)$",  # The matrix is singular.
}
# These open windows, or show times, addresses or uninitialised memory.
NOT_COMPARED = re.compile(
    r"plt\b|matplotlib|timeit|\bid\(|^np\.empty(_like)?\(|^import numpy as np$"
)


def docstrings():
    """Yield the name and the docstring of everything that both libraries have."""
    spaces = [("", np, xp), ("fft.", np.fft, xp.fft), ("linalg.", np.linalg, xp.linalg)]
    for prefix, theirs, ours in [*spaces, ("ndarray.", np.ndarray, xp.Array)]:
        seen = set()
        for name in dir(ours):
            doc = getattr(getattr(theirs, name, None), "__doc__", None) or ""
            is_module = isinstance(getattr(theirs, name, None), types.ModuleType)
            if name[0] != "_" and not is_module and ">>>" in doc and doc not in seen:
                seen.add(doc)
                yield prefix + name, doc


class Seeded:
    """A library, with NumPy's random numbers from a fixed seed in the place of its own."""

    def __init__(self, library):
        self._library = library
        state = np.random.RandomState(0)
        draws = {name: getattr(state, name) for name in dir(state) if name[0] != "_"}
        self.random = types.SimpleNamespace(
            **draws, default_rng=lambda seed=0: np.random.default_rng(seed)
        )

    def __getattr__(self, name):
        return getattr(self._library, name)


def snapshot(value):
    """Return a plain copy of a result, since later statements may change it."""
    if isinstance(value, xp.Array | np.ndarray) and value.size > LARGEST_COPY:
        return [str(value.shape), value.dtype]
    if isinstance(value, xp.Array | np.ndarray | np.generic):
        return np.array(value)
    if isinstance(value, list | tuple):
        return [snapshot(part) for part in value]
    if isinstance(value, dict):
        return [[name, snapshot(part)] for name, part in value.items()]
    if isinstance(value, bool | int | float | complex):
        return np.array(value)
    return value if isinstance(value, str | bytes | slice | np.dtype | None) else "an object"


def run(library, statements):
    """Return what each statement gives: its value or what it assigns, and what it prints."""
    scope, outcomes = {"np": Seeded(library)}, []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        warnings.catch_warnings(action="ignore"),
        np.errstate(),
        np.printoptions(),
    ):
        for source in statements:
            source = source.replace("/tmp/", "").replace("tempfile.mkstemp()[1]", "'file'")
            if library is xp:
                source = re.sub(r"^from numpy import (?=linalg)", "from trnarray import ", source)
            try:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    value = evaluate(source, scope)
                outcomes.append([snapshot(value), printed.getvalue()])
            except Exception as error:
                outcomes.append(error)
    return outcomes


def evaluate(source, scope):
    body = ast.parse(source).body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        return eval(source, scope)
    assigned = [
        name.id
        for node in body
        if isinstance(node, ast.Assign)
        for name in ast.walk(node.targets[0])
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
    ]
    try:
        exec(source, scope)
    except Exception:
        for name in assigned:  # Later statements must not see an older value.
            scope.pop(name, None)
        raise
    return None if "np.empty" in source else [scope[name] for name in assigned]


def agree(got, want):
    if isinstance(want, Exception):
        return isinstance(got, Exception) and isinstance(got, type(want))
    if type(got) is not type(want):
        return False
    if isinstance(want, list):
        return len(got) == len(want) and all(map(agree, got, want))
    if not isinstance(want, np.ndarray):
        return got == want
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if want.dtype.kind not in "fc":
        return repr(got) == repr(want)
    tolerance = 100 * np.finfo(want.dtype).eps
    scale = max(1, np.abs(want[np.isfinite(want)]).max(initial=0))
    return np.allclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)


def verdicts(name, doc, differences=DIFFERENCES):
    """Yield the verdict on each statement of a docstring, with the statement and both outcomes."""
    examples = doctest.DocTestParser().get_examples(doc)
    sources = [example.source.strip() for example in examples]
    statements = [source for source in sources if not NOT_COMPARED.search(source)]
    cause = WRONG
    for source, got, want in zip(statements, run(xp, statements), run(np, statements), strict=True):
        if isinstance(want, NameError | SyntaxError):
            continue  # It needs a statement that is not compared.
        if agree(got, want):
            verdict = SAME
        elif name in differences and re.search(differences[name], source):
            verdict = cause = DELIBERATE
        elif isinstance(got, AttributeError) and re.match(r"module 'trnarray", str(got)):
            verdict = cause = NOT_OFFERED
        else:
            verdict = cause if isinstance(got, NameError) else WRONG
        yield verdict, source, got, want


if __name__ == "__main__":
    counts = Counter()
    for name, doc in docstrings():
        counts["docstrings"] += 1
        for verdict, source, got, want in verdicts(name, doc):
            counts[verdict] += 1
            if verdict == WRONG or (verdict != SAME and "-v" in sys.argv):
                print(f"{name}: {verdict}: {source}\n  ours:  {got!r:.200}\n  NumPy: {want!r:.200}")
    for verdict, count in counts.most_common():
        print(f"{count:6}  {verdict}")
