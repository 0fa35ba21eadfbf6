"""Checkpoints: `prefix-symbol.json`, and `prefix-0007.params` with names marked `arg:` or `aux:`."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tenon.mx import ndarray
from tenon.mx import symbol as symbols
from tenon.mx.base import MXNetError, blaming
from tenon.mx.ndarray import NDArray
from tenon.mx.ndarray.files import read_file, write_file

Params: TypeAlias = dict[str, NDArray]


def save_checkpoint(
    prefix: Any,
    epoch: int,
    symbol: Any,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write the parameters under this epoch's number, and the symbol unless it is None."""
    if symbol is not None:
        symbol.save(f"{prefix}-symbol.json", remove_amp_cast)
    write_params(path := epoch_path(prefix, epoch), arg_params, aux_params)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: Any, epoch: int) -> tuple[Params, Params]:
    """Return the arguments and the auxiliary states of a checkpoint."""
    return read_params(epoch_path(prefix, epoch))


def load_checkpoint(prefix: Any, epoch: int) -> tuple[Any, Params, Params]:
    """Return the symbol, the arguments and the auxiliary states of a checkpoint."""
    return symbols.load(f"{prefix}-symbol.json"), *load_params(prefix, epoch)


def find_checkpoint(path: Any, params: Any = None) -> tuple[Any, Params, Params]:
    """Do `load_checkpoint` for a prefix or either file, with the file `params` or else the last epoch's.

    Files that are not named for one prefix belong together if each is the only one of its kind in their folder.
    """
    symbol = find_symbol(path)
    loaded = symbols.load(str(symbol))
    if params is None and Path(path).suffix == ".params":
        params = path
    if params is None:
        form = re.compile(re.escape(symbol.name.removesuffix("-symbol.json")) + r"-(\d+)\.params")
        nearby = list(symbol.parent.glob("*.params"))
        epochs = {int(match[1]): file for file in nearby if (match := form.fullmatch(file.name))}
        if not epochs and not len(nearby) == len(list(symbol.parent.glob("*.json"))) == 1:
            raise MXNetError(f"cannot tell which .params file belongs to {symbol}")
        params = epochs[max(epochs)] if epochs else nearby[0]
    return loaded, *read_params(str(params))


def find_symbol(path: Any) -> Path:
    """Return the file of the symbol that a prefix, a file of a checkpoint or a folder with one symbol stands for."""
    path = Path(path)
    if path.is_file() and path.suffix != ".params":
        return path
    named = Path(re.sub(r"(-\d+)?\.params$", "", str(path)) + "-symbol.json")
    if named.is_file():
        return named
    if not path.exists():
        raise MXNetError(f"there is no file {path}, and no {named}")
    nearby = list((path if path.is_dir() else path.parent).glob("*.json"))
    if len(nearby) != 1:
        raise MXNetError(f"cannot tell which .json file holds the symbol of {path}")
    return nearby[0]


def epoch_path(prefix: Any, epoch: int, extension: str = "params") -> str:
    """Return the name of one of an epoch's files."""
    return f"{prefix}-{int(epoch):04d}.{extension}"


def write_params(path: Any, arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> None:
    """Write both dicts to one file."""
    kinds = {"arg": arg_params, "aux": aux_params or {}}
    ndarray.save(path, {f"{kind}:{name}": array for kind, arrays in kinds.items() for name, array in arrays.items()})


def read_params(path: Any) -> tuple[Params, Params]:
    """Return the two dicts in a file."""
    kinds: dict[str, Params] = {"arg": {}, "aux": {}}
    stored = ndarray.load(path) or {}
    if isinstance(stored, list):
        raise MXNetError(f"cannot load {path}: its arrays have no names, so it is no checkpoint; use mx.nd.load")
    for key, array in stored.items():
        kind, colon, name = key.partition(":")
        if not colon:
            raise MXNetError(
                f"cannot load {path}: {key!r} is not marked arg: or aux:; Gluon's load_parameters reads such"
            )
        if kind in kinds:
            kinds[kind][name] = array
    return kinds["arg"], kinds["aux"]


def write_states(path: Any, updater: Any, dump_optimizer: bool = False) -> None:
    """Write the states of an `Updater`."""
    with blaming(f"cannot save {path}"):
        write_file(path, updater.get_states(dump_optimizer))


def read_states(path: Any, updater: Any) -> None:
    """Give an `Updater` the states in a file."""
    with blaming(f"cannot load {path}"):
        updater.set_states(read_file(path))
