"""The compiler: recording, rewrites, fusion, layout and linking."""
