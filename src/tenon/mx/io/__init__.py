"""`mx.io`: iterators that hand a `Module` its batches."""

from tenon.mx.io.arrays import NDArrayIter
from tenon.mx.io.protocol import DataBatch, DataDesc, DataIter

__all__ = ["DataBatch", "DataDesc", "DataIter", "NDArrayIter"]
