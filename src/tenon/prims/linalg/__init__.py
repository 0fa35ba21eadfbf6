"""Decompositions and solvers, on LAPACK. Each takes a batch of matrices in its last two axes."""
