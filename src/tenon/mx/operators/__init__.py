"""MXNet's operators, a family to a file. The registry imports every module here."""
