"""Communication between processes over MPI, in PyTorch's spelling. `mpiexec -n 4 python train.py` starts four."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

import importlib.util

from tenon.core.lazy import lazy_submodules
from tenon.distributed.collectives import (
    all_gather, all_gather_into_tensor, all_reduce, all_to_all, all_to_all_single, barrier, broadcast, gather,
    monitored_barrier, reduce, reduce_scatter, reduce_scatter_tensor, scatter,
)
from tenon.distributed.groups import (
    Backend, GroupMember, GroupMember as group, ProcessGroup, destroy_process_group, get_backend, get_global_rank,
    get_group_rank, get_process_group_ranks, get_rank, get_world_size, init_process_group, is_initialized, new_group,
    new_subgroups, new_subgroups_by_enumeration,
)
from tenon.distributed.messages import P2POp, batch_isend_irecv, irecv, isend, recv, send
from tenon.distributed.objects import (
    all_gather_object, broadcast_object_list, gather_object, recv_object_list, scatter_object_list, send_object_list,
)
from tenon.distributed.wire import ReduceOp
from tenon.distributed.work import DistError, Work

__all__ = [
    "all_gather", "all_gather_into_tensor", "all_gather_object", "all_reduce", "all_to_all", "all_to_all_single",
    "Backend", "barrier", "batch_isend_irecv", "broadcast", "broadcast_object_list", "destroy_process_group",
    "DistError", "gather", "gather_object", "get_backend", "get_global_rank", "get_group_rank",
    "get_process_group_ranks", "get_rank", "get_world_size", "group", "GroupMember", "init_process_group", "irecv",
    "is_available", "is_gloo_available", "is_initialized", "is_mpi_available", "is_nccl_available", "isend",
    "monitored_barrier", "new_group", "new_subgroups", "new_subgroups_by_enumeration", "optim", "P2POp", "ProcessGroup",
    "recv", "recv_object_list", "reduce", "reduce_scatter", "reduce_scatter_tensor", "ReduceOp", "scatter",
    "scatter_object_list", "send", "send_object_list", "Work", "all_gather_single", "reduce_scatter_single",
]

all_gather_single, reduce_scatter_single = all_gather_into_tensor, reduce_scatter_tensor

__getattr__ = lazy_submodules(__name__, "optim")


def is_available() -> bool:
    """Return whether mpi4py is installed. The backends "mpi" and "gloo" both run on it."""
    return importlib.util.find_spec("mpi4py") is not None


is_mpi_available = is_gloo_available = is_available


def is_nccl_available() -> bool:
    """Return False."""
    return False
