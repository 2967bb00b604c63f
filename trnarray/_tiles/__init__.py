"""NKI kernels for Trn2. They import `nki` and the standard library, and nothing else of ours.

A kernel is called as `kernel(*written, *read, *constants)` on both cores, and returns the buffers
that it writes. Every buffer is a flat array of int32 words, to be viewed as the dtype needed.
"""
