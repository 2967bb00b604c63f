"""python -m validation FOLDER {results,timings} [NAME...]"""

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import aws, tilebench, trnsci
from .folder import Folder
from .timings import ENTRIES


def _chosen(name: str, wanted: Sequence[str]) -> bool:
    return not wanted or any(part in name for part in wanted)


def _results(folder: Folder, wanted: Sequence[str]) -> bool:
    tally: Counter[str] = Counter()
    for case in (*aws.CASES, *tilebench.CASES, *trnsci.CASES):
        if _chosen(case.name, wanted):
            try:
                outcome, detail = "ok", case.check(folder)
            except FileNotFoundError as error:
                outcome, detail = "absent", error.filename
            except Exception as error:  # Outside code may raise anything.
                outcome, detail = "FAILED", f"{type(error).__name__}: {error}"
            tally[outcome] += 1
            print(f"{outcome:7}{case.name}  {detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    return tally["ok"] > 0 and not tally["FAILED"]


def _timings(folder: Folder, wanted: Sequence[str]) -> bool:
    print("| Entry | Half | Sizes | Largest: measured ms | modelled ms | Median error | Worst |")
    print("|---|---|--:|--:|--:|--:|--:|")
    halves: dict[str, list[float]] = {}
    for entry in ENTRIES:
        if _chosen(entry.name, wanted):
            pairs = [
                (time - entry.launch, 1e3 * entry.model(folder, size))
                for size, time in entry.measured.items()
            ]
            errors = [modelled / measured - 1 for measured, modelled in pairs]
            half = "fitted" if entry.fitted else "held out"
            halves.setdefault(half, []).extend(map(abs, errors))
            measured, modelled = max(pairs)
            print(
                f"| {entry.name} | {half} | {len(pairs)} | {measured:.3g} | {modelled:.3g} "
                f"| {statistics.median(errors):+.0%} | {max(errors, key=abs):+.0%} |",
                flush=True,
            )
    for half, errors in halves.items():
        print(f"{half}: median {statistics.median(errors):.1%}, worst {max(errors):.1%}")
    return all(statistics.median(e) <= 0.1 and max(e) <= 0.3 for e in halves.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation")
    parser.add_argument("folder", type=Path, help="holds the outside repositories, by name")
    parser.add_argument("what", choices=["results", "timings"])
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain these")
    args = parser.parse_args()
    check = _results if args.what == "results" else _timings
    try:
        sys.exit(not check(Folder(args.folder), args.names))
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing; name the entries that the folder has")


if __name__ == "__main__":
    main()
