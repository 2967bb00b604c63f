"""The table of operations, their plans, and where each call runs."""
