"""Dtypes, dimensions, storage, `Tensor`, errors and dispatch."""
