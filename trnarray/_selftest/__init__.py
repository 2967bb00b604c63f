"""Probes of a real chip, and their verdicts."""
