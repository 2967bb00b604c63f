"""The two kinds of benchmark row, and how each is taken."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import trnarray as xp


@dataclass(frozen=True)
class Measured:
    """Wall time on `cpu`, and the peers' in the same run. `target` bounds `ratio`."""

    name: str
    seconds: float
    peers: dict[str, float]
    target: float | None = None
    torch: float | None = None

    @property
    def ratio(self) -> float:
        """Our time over that of the quickest peer. torch, with its own threads, stands apart."""
        return self.seconds / min(self.peers.values())


@dataclass(frozen=True)
class Modelled:
    """Time on the model; on a Trainium machine, wall time on the chip instead."""

    name: str
    seconds: float
    launches: int
    programs: int
    compile_seconds: float | None
    limit: float | None
    target: float | None
    peer: tuple[str, float] | None


def measure(
    name: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    target: float | None = None,
    torch: Callable[[], object] | None = None,
) -> Measured:
    """Time the calls in turn, so that all see the same machine, and keep the best of each."""

    def computed() -> None:
        if isinstance(result := ours(), xp.Array) and result.size > 1 << 16:
            xp.synchronize()  # A large result may be waiting.

    best, *theirs = _best_times([computed, *peers.values()])
    apart = None
    if torch:  # Its threads spin after each call, which would slow whichever came next.
        (apart,) = _best_times([torch])
        time.sleep(0.5)
    return Measured(name, best, dict(zip(peers, theirs, strict=True)), target, apart)


def _finished(function: Callable[..., object], *operands: object) -> object:
    """Call `function`, and hold its result until that is computed."""
    result = function(*operands)
    xp.synchronize()
    return result


def _best_times(calls: Sequence[Callable[[], object]]) -> list[float]:
    once = [_seconds(call, 1) for call in calls]
    loops = [
        max(1, int(0.01 / min(first, _seconds(call, 1))))
        for first, call in zip(once, calls, strict=True)
    ]
    rounds = max(3, min(25, int(4 / sum(once))))
    times = [
        [_seconds(call, n) for call, n in zip(calls, loops, strict=True)] for _ in range(rounds)
    ]
    return [min(column) for column in zip(*times, strict=True)]


def _seconds(call: Callable[[], object], loops: int) -> float:
    start = time.perf_counter()
    for _ in range(loops):
        call()
    return (time.perf_counter() - start) / loops


def accelerator() -> str:
    """Return the chip if this machine has one, and otherwise the model."""
    return "neuron:0" if "neuron:0" in xp.__array_namespace_info__().devices() else "sim"


def model(
    name: str,
    function: Callable[..., object],
    operands: Sequence[object] = (),
    *,
    limit: float | None = None,
    target: float | None = None,
    peer: tuple[str, float] | None = None,
    whole: bool = False,
    values: bool = False,
    warm: bool = False,
    repeats: int = 1,
    placement: str = "strict",
) -> Modelled:
    """Time `function` on resident copies of the ndarrays in `operands`.

    The time is `kernel_seconds`, or with `whole`, `modelled_seconds`. `limit` is what the chip's
    engines or memory allow, and `peer` a name and a time published for real hardware. Pass
    `values` where the route must see its data, and `warm` to leave a first call out. Of `repeats`
    the best counts, since the host's part is measured.
    """
    with xp.config(device=accelerator(), placement=placement, values=values):
        arrays = [xp.array(x) if hasattr(x, "__array_interface__") else x for x in operands]
        xp.prefetch(*(x for x in arrays if isinstance(x, xp.Array)))
        if warm or accelerator() != "sim":
            _finished(function, *arrays)
        seconds = math.inf
        for _ in range(repeats):
            xp.synchronize()
            with xp.profile() as p:
                start = time.perf_counter()
                _kept = function(*arrays)
                if accelerator() != "sim":
                    xp.synchronize()
            modelled = p.modelled_seconds if whole else p.kernel_seconds
            wall = time.perf_counter() - start
            seconds = min(seconds, modelled if accelerator() == "sim" else wall)
    return Modelled(name, seconds, p.launches, p.programs, p.compile_seconds, limit, target, peer)
