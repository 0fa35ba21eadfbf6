"""Operators by family, and the registry that derives their methods, `x_` and `out=` forms."""
