"""Which programs may be launched now, and the processes that compile the others."""
