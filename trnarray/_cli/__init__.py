"""The command line. Each command is a module with `add_arguments(parser)` and `main(args)`."""

import argparse
import sys
from collections.abc import Sequence

from . import check, compile, demo, info, run

_COMMANDS = {"demo": demo, "check": check, "run": run, "compile": compile}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command; without one, print versions, devices and settings."""
    # An abbreviation could be one of a script's own options.
    parser = argparse.ArgumentParser("python -m trnarray", None, main.__doc__, allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", title="commands")
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
    args = parser.parse_args(argv)
    try:
        settings = info.settings()
    except (ValueError, RuntimeError) as error:  # A mistake in the environment variables.
        print(f"trnarray: {error}", file=sys.stderr)
        return 2
    if args.command is None:
        print(info.report(settings))
        return 0
    return _COMMANDS[args.command].main(args)
