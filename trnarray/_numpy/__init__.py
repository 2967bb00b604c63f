"""NumPy's names beyond the standard, and the protocols through which NumPy finds ours."""
