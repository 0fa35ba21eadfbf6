"""Private in PyTorch, but scripts import `collate` from here."""
