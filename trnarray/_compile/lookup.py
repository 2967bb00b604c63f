"""Find the programs of a device."""

from .._context import clock
from .._context.context import CONTEXT
from .._runtime.device import Accelerator
from .programs import Programs


def programs_of(accelerator: Accelerator) -> Programs | None:
    """Return what a device may launch, or None where all is taken to be compiled, as on `sim`."""
    if accelerator.is_model:
        run = CONTEXT.get().settings.get("first_run")
        if run and run.programs is None:
            with clock.counted_as(clock.UNCOUNTED):
                from .first_runs import Cold

                run.programs = Cold(accelerator, run.profile)
        return run and run.programs
    if accelerator.programs is None:
        from .processes import shared_pool  # Only Linux has all that it imports.

        accelerator.programs = Programs(accelerator, shared_pool())
    return accelerator.programs
