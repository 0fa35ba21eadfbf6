"""Automatic prefixes. Older files key their weights by these, so they are exactly MXNet's."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tenon.mx.gluon.parameter import ParameterDict
from tenon.mx.name import NameManager, Prefix
from tenon.mx.scopes import Scope


class BlockScope(Scope):
    """Names the blocks made inside one block's `name_scope`: its prefix, then their kind and a count."""

    def __init__(self, prefix: str, params: ParameterDict, counter: NameManager | None) -> None:
        self.prefix, self.params, self._counter = prefix, params, counter

    @classmethod
    def outermost(cls) -> BlockScope:
        """Return the scope of blocks that have no parent. They are counted together with symbols."""
        return BlockScope("", ParameterDict(), None)

    def child(self, prefix: str | None, shared: ParameterDict | None, kind: str) -> BlockScope:
        """Return the scope of a new block."""
        if prefix is None:
            prefix = f"{(self._counter or NameManager.innermost()).get(None, kind)}_"
        if shared is None:
            params = ParameterDict(self.params.prefix + prefix, self.params._shared)
        else:
            params = ParameterDict(shared.prefix, shared)
        return BlockScope(self.prefix + prefix, params, NameManager())

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Name both blocks and operators after this scope."""
        with self, Prefix(self.prefix):
            yield
