"""The kernel of the filters."""
