"""Allocate, upload, download and launch: on torch-neuronx, or on the model."""
