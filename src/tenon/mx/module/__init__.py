"""`mx.mod`: a symbol with its parameters and optimizer, to train and to predict with."""

from tenon.mx.module.base_module import BaseModule
from tenon.mx.module.bucketing_module import BucketingModule
from tenon.mx.module.module import Module
from tenon.mx.module.sequential_module import SequentialModule

__all__ = ["BaseModule", "BucketingModule", "Module", "SequentialModule"]
