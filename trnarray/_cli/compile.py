"""RUN a script on the model, and compile the programs that it would launch on a chip."""

import argparse
import os
import sys

from .._compile.first_runs import Ahead
from .._compile.pool import Pool
from .._context.late import api
from .._context.profile import Profile
from .._context.settings import FirstRun, overridden, set_config
from .._runtime import neuron
from .._runtime.device import SIM, accelerator
from .run import add_program_arguments, program_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = (
        "The script really runs, with the host computing: it prints, and writes its files. "
        "This needs AWS's SDK, but no chip."
    )
    add_program_arguments(parser)


def pool_without_a_chip() -> Pool:
    """Return the workers, or raise `RuntimeError` if the SDK is missing. No core is reserved."""
    neuron.import_sdk()
    from .._compile.processes import shared_pool

    return shared_pool()


def _finish(pool: Pool, name: str) -> bool:
    """Wait for the workers, and report. Return whether all went well."""
    pool.wait(list(pool.jobs))
    failures = [failure for failure in pool.outcomes.values() if failure]
    for failure in dict.fromkeys(failures):
        print(f"trnarray compile: {failure}", file=sys.__stderr__)
    print(
        f"trnarray compile: ran {name}. {len(pool.outcomes) - len(failures)} programs are ready "
        f"in {neuron.program_cache()}, and {len(failures)} failed.",
        file=sys.__stderr__,
    )
    return not failures


def main(args: argparse.Namespace) -> int:
    """Return 0 if every program compiles, 1 if one does not, and 2 if nothing can be compiled."""
    try:
        if args.device not in (None, SIM):
            raise ValueError(f"the script runs on the model, not on the device {args.device!r}")
        program, pool = program_of(args), pool_without_a_chip()
    except (ValueError, RuntimeError, OSError) as error:
        print(f"trnarray compile: {error}", file=sys.stderr)
        return 2
    print(f"trnarray compile: running {program.name} to learn its programs.", file=sys.stderr)
    set_config(device=SIM, values="host")
    process = os.getpid()
    with overridden(first_run=FirstRun(Profile(), Ahead(accelerator(SIM), pool))):
        try:
            program.run()
        except SystemExit as ended:
            if ended.code or os.getpid() != process:
                raise
        api.compute_waiting()
    return 0 if os.getpid() != process or _finish(pool, program.name) else 1
