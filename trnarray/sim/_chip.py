"""Sizes and costs of one physical Trn2 core. docs/model.md gives the source of each figure."""

PARTITIONS = 128
SBUF_BYTES = 212_984  # What a kernel may allocate, per partition.
PSUM_BANKS = 8
PSUM_BANK_BYTES = 2048
MAX_STATIONARY = 128
MAX_MOVING = 512
MAX_FREE_COUNT = 65_535
MAX_FREE_STRIDE = 32_767
PSUM_ALIGNMENT_BYTES = 4  # Where a result of the Tensor Engine may start.
DMA_TRANSPOSE_ALIGNMENT_BYTES = 32  # Of the destination's start, and of its outer strides.

CLOCK_HZ = {"tensor": 2.4e9, "vector": 0.96e9, "scalar": 1.2e9, "gpsimd": 1.2e9}
MIN_CYCLES = 64
ACCESS_CYCLES = 70
CHAIN_CYCLES = 268  # From the start of a short instruction until its result can be used.
GPSIMD_START_CYCLES = 150
GPSIMD_CYCLES_PER_ELEMENT = 6.5
TABLE_SWITCH_SECONDS = 1.3e-6

DMA_ENGINES = 16
DMA_ENGINE_BYTES_PER_SECOND = 23e9
HBM_BYTES_PER_SECOND = 336e9
DMA_DESCRIPTOR_SECONDS = 8.5e-9  # Each contiguous run costs this on top of its bytes,
DMA_MIN_DESCRIPTOR_SECONDS = 22e-9  # and this at least.
DMA_ISSUE_SECONDS = 630e-9
DMA_LATENCY_SECONDS = 1300e-9
DMA_TRANSPOSE_RATE = {2: 0.63, 4: 0.43}  # Shares of the copy rate from HBM, by element size.

KERNEL_SECONDS = 11.7e-6  # With a load and a store, a near-empty kernel takes about 15 us.

# No figure is published for these, so they are pessimistic guesses.
SEMAPHORE_SECONDS = 100e-9
DYNAMIC_DMA_SECONDS = 100e-9
GATHER_ROW_SECONDS = 20e-9
GATHER_CYCLES_PER_ELEMENT = 8
POWER_CYCLES_PER_ELEMENT = 100
PARTITION_REDUCE_CYCLES_PER_ELEMENT = 128
REGISTER_SECONDS = 500e-9
REGISTER_ARITHMETIC_SECONDS = 100e-9
BRANCH_SECONDS = 1e-6
BARRIER_SECONDS = 2e-6

COMPILE_SECONDS = 1.3
COMPILE_SECONDS_PER_INSTRUCTION = 0.6e-3
