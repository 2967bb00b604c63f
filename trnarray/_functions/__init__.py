"""The main namespace: the standard's functions and NumPy's, one module to a topic."""
