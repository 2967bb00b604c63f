"""`Array`, its compiled base, and its dtypes."""
