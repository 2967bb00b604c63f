"""The primitive operations, each with its host route and its device route."""
