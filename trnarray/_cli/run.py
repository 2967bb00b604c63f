"""Run a script with SciPy's array API switch set, and print where its operations ran."""

import argparse
import os
import runpy
import sys
from pathlib import Path

from .._context.profile import profile
from .._context.settings import set_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--device", help="where new arrays go: cpu, sim or neuron[:N]")
    parser.add_argument("--placement", choices=["auto", "device", "strict", "host"])
    parser.add_argument("script", type=Path, help="the Python file to run")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own arguments")


def main(args: argparse.Namespace) -> int:
    """Run the script as `python script.py` would. The profile goes to stderr, even if it fails."""
    try:
        if not args.script.is_file():
            raise ValueError(f"there is no file {str(args.script)!r}")
        set_config(device=args.device, placement=args.placement)
    except (ValueError, RuntimeError) as error:
        print(f"trnarray run: {error}", file=sys.stderr)
        return 2
    os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is first imported.
    sys.argv = [str(args.script), *args.arguments]
    sys.path.insert(0, str(args.script.resolve().parent))
    with profile() as collected:
        try:
            runpy.run_path(str(args.script), run_name="__main__")
        finally:
            sys.stdout.flush()
            print(f"\n{collected}", file=sys.stderr)
    return 0
