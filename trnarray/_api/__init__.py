"""The functions of the array API standard, one module to a chapter."""
