"""`gluon.contrib`: further layers, in `nn`."""

from tenon.mx.gluon.contrib import nn  # noqa: F401
