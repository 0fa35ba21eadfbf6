"""`mx.io`: iterators that hand a `Module` its batches."""

from tenon.mx.io.arrays import NDArrayIter
from tenon.mx.io.files import CSVIter, MNISTIter, MXDataIter
from tenon.mx.io.libsvm import LibSVMIter
from tenon.mx.io.protocol import DataBatch, DataDesc, DataIter
from tenon.mx.io.records import ImageRecordIter, ImageRecordUInt8Iter
from tenon.mx.io.wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "LibSVMIter",
    "MNISTIter",
    "MXDataIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
