"""`mx.sym`: graphs, and every operator as a function that adds a node to one."""

from typing import TYPE_CHECKING, Any

from tenon.mx.namespaces import populate as _populate
from tenon.mx.symbol.arithmetic import hypot, maximum, minimum, pow, power  # noqa: F401
from tenon.mx.symbol.calling import apply as _apply
from tenon.mx.symbol.symbol import Group, Symbol, Variable, fromjson, load, load_json, var  # noqa: F401

_populate(__name__, _apply)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
