"""Hold the model to other people's kernels and to times measured on hardware."""
