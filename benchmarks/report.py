"""The rows as Markdown tables, and as one plot."""

from collections.abc import Callable, Iterable
from pathlib import Path

from matplotlib.figure import Figure

from .harness import Measured, Modelled


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _verdict(value: float, target: float | None, text: str) -> str:
    return "" if target is None else text if value <= target else f"{text} (missed)"


def _measured_cells(row: Measured) -> list[str]:
    return [
        row.name,
        _duration(row.seconds),
        ", ".join(f"{name} {_duration(seconds)}" for name, seconds in row.peers.items()),
        f"{row.ratio:.2f}",
        _verdict(row.ratio, row.target, f"{row.target or 0:.2f}"),
        f"{row.seconds / row.torch:.2f}" if row.torch else "",
    ]


def _modelled_cells(row: Modelled) -> list[str]:
    return [
        row.name,
        _duration(row.seconds),
        _duration(row.limit),
        _verdict(row.seconds, row.target, _duration(row.target)),
        f"{row.peer[0]} {_duration(row.peer[1])}" if row.peer else "",
        str(row.launches),
        str(row.programs),
        "" if row.compile_seconds is None else f"{row.compile_seconds:.0f} s",
    ]


def _print(header: list[str], cells: Callable, rows: Iterable) -> list:
    """Print each row as soon as it is known, and return them all."""
    done = []
    for row in rows:
        if not done:
            print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        print(f"| {' | '.join(cells(row))} |", flush=True)
        done.append(row)
    return done


def print_measured(rows: Iterable[Measured]) -> list[Measured]:
    header = ["Measured on `cpu`", "trnarray", "Peers", "Ratio", "Target", "Ratio to torch"]
    return _print(header, _measured_cells, rows)


def print_modelled(title: str, rows: Iterable[Modelled]) -> list[Modelled]:
    header = [title, "Time", "Chip's limit", "Target", "Peer, measured"]
    return _print([*header, "Launches", "Programs", "Compiling"], _modelled_cells, rows)


def plot(measured: list[Measured], modelled: list[Modelled], title: str, path: Path) -> None:
    """Draw a panel for each table that has rows."""
    ratios = {
        "to NumPy, SciPy or the named peer": [row.ratio for row in measured],
        "to torch": [row.torch and row.seconds / row.torch for row in measured],
    }
    times = {
        "trnarray": [row.seconds for row in modelled],
        "the peer, measured": [row.peer and row.peer[1] for row in modelled],
        "the chip's limit": [row.limit for row in modelled],
    }
    panels = [
        ("Measured on cpu: trnarray's time as a ratio", measured, ratios),
        (f"{title}: seconds", modelled, times),
    ]
    panels = [panel for panel in panels if panel[1]]
    heights = [len(rows) + 8 for _, rows, _ in panels] or [8]
    figure = Figure((10, 0.16 * sum(heights)), layout="constrained")
    grid = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (heading, rows, series) in zip(grid, panels, strict=False):
        for (label, values), marker in zip(series.items(), "ox|", strict=False):
            axes.plot([x or float("nan") for x in values], range(len(rows)), marker, label=label)
        if series is ratios:
            axes.axvline(1, color="grey", linewidth=1)
        axes.set_yticks(range(len(rows)), [row.name for row in rows], fontsize=8)
        axes.set(xscale="log", ylim=(len(rows), -1), title=heading)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -2 / len(rows)), ncols=3, fontsize=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
