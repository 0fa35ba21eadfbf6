"""Arithmetic on sizes that are not plain numbers."""
