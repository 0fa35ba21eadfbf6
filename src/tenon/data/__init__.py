"""Batching and prefetching, in no vocabulary's spelling: loaders and iterators are built on these."""
