"""Plain NKI."""
