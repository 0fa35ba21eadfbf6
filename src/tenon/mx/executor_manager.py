"""`mx.executor_manager`: how a batch is split among contexts, which scripts' own loaders ask."""

from tenon.mx.module.executor_group import split_batch as _split_input_slice

__all__ = ["_split_input_slice"]
