"""Run a NumPy and SciPy script unchanged, with its large arrays on trnarray."""

import argparse
import json
import os
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, TextIO

from .._context.late import api
from .._context.profile import profile
from .._context.settings import config, set_config, setting
from .._runtime.device import SIM

if TYPE_CHECKING:
    from .._dropin.program import Program

_TOTALS = (
    "estimated_seconds", "modelled_seconds", "device_seconds", "kernel_seconds", "host_seconds",
    "planning_seconds", "compile_seconds", "programs", "launches", "waits", "bytes_to_device",
    "bytes_to_host",
)  # fmt: skip


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the script or the module, and the settings that it runs under."""
    parser.add_argument("--device", help="where large arrays go: cpu, sim or neuron[:N]")
    parser.add_argument("--placement", choices=["auto", "device", "strict", "host"])
    parser.add_argument("--precision", choices=["full", "fast"], help="of float64 products")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, by name")
    parser.add_argument(
        "program", nargs=argparse.PARSER, metavar="script", help="and its arguments"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--preview", action="store_true", help="estimate the time on Trainium")
    parser.add_argument("--cold", action="store_true", help="on sim, start with nothing compiled")
    parser.add_argument("--profile", action="store_true", help="print where operations ran")
    parser.add_argument("--json", metavar="FILE", help="write the profile's totals")
    add_program_arguments(parser)


def program_of(args: argparse.Namespace) -> "Program":
    """Apply the settings among `args`, and return the program that they name."""
    from .._dropin.program import Program

    name, *arguments = args.program[args.program[0] == "--" :]
    if not args.is_module and not os.path.exists(name):
        raise ValueError(f"there is no file {name!r}")
    set_config(device=args.device, placement=args.placement, precision=args.precision)
    return Program(name, arguments, args.is_module)


def _watch(args: argparse.Namespace, totals: TextIO | None, stack: ExitStack) -> None:
    """Profile until `stack` closes, and then report, even if the program has failed."""
    from .._compile import first_runs
    from .._dropin import preview

    process = os.getpid()

    def report() -> None:
        if os.getpid() != process:  # A forked child ends here too.
            return
        if totals:
            json.dump({name: getattr(collected, name) for name in _TOTALS}, totals, indent=2)
        if args.preview:
            extra = first.extra_seconds if first else None
            _print(preview.report(collected, own_seconds, extra))
        elif args.profile or setting("device") == SIM:
            _print(str(collected))

    stack.callback(report)
    own_seconds = stack.enter_context(preview.sampled()) if args.preview else {}
    collected = stack.enter_context(profile(small_arrays=not (args.preview or totals)))
    first = None
    if args.cold:
        stack.enter_context(config(cold=True))
    elif args.preview:
        first = stack.enter_context(first_runs.estimated(collected))
    stack.callback(api.compute_waiting)  # `sys.exit` ends a program as well as its last line does.


def _print(text: str) -> None:
    with suppress(AttributeError, OSError, ValueError):  # The program may have closed its output.
        sys.stdout.flush()
    print(f"\n{text}", file=sys.__stderr__)


def main(args: argparse.Namespace) -> int:
    """Run the program as `python` would. On `sim`, or if asked, a report goes to stderr."""
    with ExitStack() as stack:
        try:
            if (args.preview or args.cold) and args.device not in (None, SIM):
                option = "--preview" if args.preview else "--cold"
                raise ValueError(f"{option} runs on the model, not on the device {args.device!r}")
            program = program_of(args)
            totals = args.json and stack.enter_context(open(args.json, "w", encoding="utf-8"))
        except (ValueError, RuntimeError, OSError) as error:
            print(f"trnarray run: {error}", file=sys.stderr)
            return 2
        if args.preview or args.cold:
            set_config(device=SIM, values="host" if args.preview else None)
        if args.profile or totals or setting("device") == SIM:
            _watch(args, totals, stack)
        program.run()
    return 0
