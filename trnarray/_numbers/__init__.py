"""Number types built from the chip's instructions.

Arithmetic on these types runs nothing: it records a graph, which `program.assemble` turns into
instructions and `_tiles/compute.py` issues on tiles. So this package does not import `nki`, and
the host can use it to count a formula's instructions before any launch.

Nothing here relies on what AWS leaves unknown: how comparisons, `maximum` or a cast to an integer
treat NaN, whether comparisons see subnormals, or how GpSimd overflows other than in an add.
"""
