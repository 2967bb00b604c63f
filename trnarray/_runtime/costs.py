"""What launches and transfers cost. Placement and profiles both read these."""

# Published for torch-neuronx on trn2: a small kernel call takes 0.2 to 0.35 ms with its wait, a
# torch operator 0.02 ms to dispatch, and uploads reach 13 GB/s.
LAUNCH_SECONDS = 200e-6
WAIT_SECONDS = 100e-6
TRANSFER_SECONDS = 20e-6
LINK_BYTES_PER_SECOND = 13e9

# For the estimate that each launch gives of its kernel: both cores of a logical core together.
KERNEL_SECONDS = 15e-6
HBM_BYTES_PER_SECOND = 672e9
VECTOR_ELEMENTS_PER_SECOND = 2 * 128 * 0.96e9
TENSOR_HZ = 2.4e9
BFLOAT16_FLOPS = 2 * 2 * 128 * 128 * TENSOR_HZ
FLOAT32_FLOPS = BFLOAT16_FLOPS / 4
DMA_ISSUE_SECONDS = 730e-9  # For each transfer at a run-time offset, one at a time on a core.

# Published for trn2.3xlarge: a small kernel compiles in 1.2 to 1.7 s, or 7.35 s as the first of its
# process, and the first call of one that is in the cache takes about 0.1 s.
COMPILE_SECONDS = 1.3
WORKER_START_SECONDS = 6.0
LOAD_SECONDS = 0.1
HOST_PROCESSORS = 12
HOST_BYTES = 128 << 30


def transfer_seconds(nbytes: int) -> float:
    """Return the time to move a buffer between the host and the device."""
    return TRANSFER_SECONDS + nbytes / LINK_BYTES_PER_SECOND


def dma_seconds(runs: float, nbytes: float) -> float:
    """Return the time in which both cores' 32 DMA engines move `nbytes` in contiguous `runs`."""
    return max(runs * 22e-9 / 32, runs * 8.5e-9 / 32 + nbytes / HBM_BYTES_PER_SECOND)
