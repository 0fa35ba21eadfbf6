"""Proves the shapes of a program for all sizes, by running it on symbolic sizes and no data."""

from tenon.shapes.annotations import spec
from tenon.shapes.enforcing import checked
from tenon.shapes.proving import check
from tenon.shapes.summarizing import summary

__all__ = ["check", "checked", "spec", "summary"]
