"""Kernel language, target description, object cache and thread pool. Knows no tensors."""
