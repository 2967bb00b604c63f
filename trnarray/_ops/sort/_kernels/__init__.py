"""The sorting network, and the records that it sorts."""
