"""A cluster on this machine, with a worker process for each logical core."""

import logging
import os
from typing import Any

from distributed import Nanny, Scheduler, SpecCluster

from .._context.settings import chosen_device, set_config, setting
from .._runtime.device import ACCELERATORS, CPU, SIM
from .._runtime.discover import discover, visible_cores

_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def worker_environments(workers: int | None, device: str | None) -> list[dict[str, str]]:
    """Return the environment variables of each worker."""
    if workers is not None and workers < 1:
        raise ValueError(f"local_cluster: workers must be at least 1, not {workers}")
    device = device or ("neuron" if discover().cores else chosen_device(None))
    shared = {"TRNARRAY_PLACEMENT": setting("placement")}
    if device in (CPU, SIM):
        return [{**shared, "TRNARRAY_DEVICE": str(device)}] * (workers or os.cpu_count() or 1)
    if device != "neuron":
        raise ValueError(f"local_cluster: device must be 'neuron', 'sim' or 'cpu', not {device!r}")
    if held := [name for name in ACCELERATORS if name != SIM]:
        raise RuntimeError(
            f"local_cluster: this process holds {held[0]!r}, and a core belongs to one process. "
            "Start the cluster before making any array."
        )
    cores = (visible_cores() or range(discover().cores))[: discover().cores]
    if len(cores) < (workers or 1):
        raise RuntimeError(
            f"local_cluster: each worker needs a logical core, and this machine has {len(cores)}. "
            "Without Trainium, pass device='sim' or device='cpu'."
        )
    return [
        {**shared, "TRNARRAY_DEVICE": "neuron", "NEURON_RT_VISIBLE_CORES": str(core)}
        for core in cores[:workers]
    ]


def local_cluster(workers: int | None = None, *, device: str | None = None, **options: Any) -> Any:
    """Start a Dask cluster on loopback, with one single-threaded worker on each logical core.

    `device` is "neuron" where there is a chip, and otherwise the default device. For "sim" and
    "cpu", `workers` defaults to the number of CPUs. A worker that dies is restarted on its core.
    The cores go to the workers, so the default device of this process becomes `cpu`.
    `options` go to each `distributed.Nanny`. Use the result in `with`, and call `get_client()`.
    """
    environments = worker_environments(workers, device)
    if environments[0]["TRNARRAY_DEVICE"] == "neuron":
        set_config(device=CPU)
    extra = options.pop("env", {})
    common = {
        **_LOOPBACK,
        "nthreads": 1,
        "memory_limit": 1 / len(environments),
        **options,
        "preload": ["trnarray.dask", *options.get("preload", ())],
    }
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": {**_LOOPBACK, "port": 0, "dashboard": False}},
        workers={
            index: {"cls": Nanny, "options": {**common, "env": {**extra, **environment}}}
            for index, environment in enumerate(environments)
        },
        silence_logs=logging.WARNING,
    )
