"""Every use of NKI in our kernels fits the documented API, even on a path that no test traces."""

import ast
import inspect
from pathlib import Path

import pytest
from sim_support import nisa, nl

from trnarray._runtime.folders import PACKAGE

OWNERS = {"nisa": nisa, "nl": nl, "tensor": nl.NkiTensor}
SOURCES = sorted([*PACKAGE.glob("**/_kernels/*.py"), *PACKAGE.glob("_tiles/*.py")])
# Other names of `nl` that a kernel may mention, but not call: their wrappers hide the engine.
VALUES = """
sbuf psum shared_hbm private_hbm tile_size NkiTensor int8 int16 int32 uint8 uint16 uint32 float16
bfloat16 float32 float8_e4m3 float8_e5m2 add subtract multiply maximum minimum power abs equal
not_equal less less_equal greater greater_equal logical_and logical_or logical_xor bitwise_and
bitwise_or bitwise_xor invert left_shift right_shift average copy square sign relu exp log sqrt
rsqrt reciprocal sin arctan tanh erf sigmoid softplus
"""


def documented():
    table = {}
    for line in Path(__file__).with_name("nki_signatures.txt").read_text().splitlines()[2:]:
        (name, *required), optional = (part.split() for part in line.split("|"))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        table[name] = inspect.Signature(
            [inspect.Parameter(each, kind) for each in required]
            + [inspect.Parameter(each, kind, default=None) for each in optional]
        )
    return table


SIGNATURES = documented()
ENUMS = ["engine", "reduce_cmd", "dge_mode", "oob_mode", "dma_engine", "matmul_perf_mode"]
NAMES = {
    *SIGNATURES,
    *(f"nl.{name}" for name in VALUES.split()),
    *(f"nisa.{name}" for name in ENUMS),
    *(f"nisa.{name}.{member.name}" for name in ENUMS for member in getattr(nisa, name)),
}


def call_fault(call):
    if not isinstance(call.func, ast.Attribute):
        return None
    name = ast.unparse(call.func)
    if not name.startswith(("nl.", "nisa.")):
        name = f"tensor.{call.func.attr}"
        if name not in SIGNATURES or call.func.attr in ("select", "slice", "view", "broadcast"):
            return None  # Objects of our own have methods with these names.
    if name not in SIGNATURES:
        return f"{name} is not to be called"
    args = [arg for arg in call.args if not isinstance(arg, ast.Starred)]
    keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
    whole = len(args) + len(keywords) == len(call.args) + len(call.keywords)
    try:
        (SIGNATURES[name].bind if whole else SIGNATURES[name].bind_partial)(*args, **keywords)
    except TypeError as error:
        return f"{name}: {error}"
    return None


def faults(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and (fault := call_fault(node)):
            found.append(f"line {node.lineno}: {fault}")
        elif isinstance(node, ast.Attribute):
            name = ast.unparse(node)
            if name.startswith(("nl.", "nisa.")) and "(" not in name and name not in NAMES:
                found.append(f"line {node.lineno}: {name} is not documented")
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nki"):
            found.append(f"line {node.lineno}: write nl.NAME or nisa.NAME, so that it is checked")
    return found


@pytest.mark.parametrize("file", SOURCES, ids=lambda file: file.stem)
def test_calls_in_kernels_fit_the_documented_signatures(file):
    assert faults(file.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    "source",
    [
        "nisa.tensor_copy(dst=a, data=b)",
        "nisa.nc_matmul(a, b)",
        "nisa.rsqrt(a, b)",
        "nisa.memset(a, 0, engine=nisa.engine.pool)",
        "nl.add(a, b)",
        "nl.affine_range(3)",
        "a.ap(offset=0)",
        "from nki.isa import memset",
    ],
)
def test_the_check_finds_a_bad_call(source):
    assert faults(source)


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_model_takes_the_documented_parameters(name):
    def outline(signature):
        parameters = signature.parameters.values()
        return [(p.name, p.default is p.empty) for p in parameters if p.name != "self"]

    owner, function = name.split(".")
    assert outline(inspect.signature(getattr(OWNERS[owner], function))) == outline(SIGNATURES[name])
