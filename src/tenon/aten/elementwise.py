"""Arithmetic, comparisons and functions of one element."""

from tenon.aten.vocabulary import same

same("add")
