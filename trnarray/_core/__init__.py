"""Arrays, their memory on each device, and the dispatch of operations."""
