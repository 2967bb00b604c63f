"""A process that compiles: pickled jobs come in on stdin, and a line of JSON answers each."""

import fcntl
import json
import os
import pickle
import sys
from pathlib import Path

from .._runtime import neuron
from .._runtime.base import DeviceError, Program
from .._tiles.texts import publish
from .ledger import Ledger


def compile_into(
    ledger: Ledger, runtime: neuron.NeuronRuntime, private_cache: Path, program: Program
) -> str | None:
    """Compile `program`, unless another script has meanwhile. Return the failure, if any."""
    kernel, constants, *lengths = program
    try:
        (lock := ledger.file(program, "lock")).parent.mkdir(parents=True, exist_ok=True)
        with lock.open("ab") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            if not ledger.has(program):
                runtime.launch(kernel, [runtime.allocate(n) for n in lengths], [], constants, True)
                runtime.synchronize()
                ledger.install(program, private_cache)
    except DeviceError as error:
        return str(error)
    except OSError as error:
        return f"the kernel {kernel} could not be put in the cache: {error}"
    return None


def main() -> None:
    """Work until stdin ends."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The compiler prints.
    runtime = neuron.NeuronRuntime(0)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        ledger, program, contents = pickle.load(sys.stdin.buffer)
        _held = [publish(content) for content in contents]
        failure = compile_into(ledger, runtime, neuron.program_cache(), program)
        print(json.dumps({"failure": failure}), file=answers)


if __name__ == "__main__":
    main()
