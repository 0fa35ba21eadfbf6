"""Turns the LLVM source of a function named `@entry` into an address to call."""

from __future__ import annotations

import functools
import hashlib
import itertools
import weakref
import zlib
from collections.abc import Iterable
from typing import Any

from tenon.codegen import cache
from tenon.codegen.locks import in_llvm, llvm_lock
from tenon.codegen.target import Target, host_architecture

Source = str | bytes
"""A function's text, or what `compact` makes of it."""

_library_names = (f"library{number}" for number in itertools.count())


class Library:
    """Loaded machine code, which stays valid while this object lives."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._addresses: dict[Source, int] = {}
        self._loaded: list[Any] = []
        with in_llvm():
            self._jit = _llvm().create_lljit_compiler()
            weakref.finalize(self, _unload, self._loaded, self._jit).atexit = False

    def load(self, sources: Iterable[Source]) -> list[int]:
        """Return the address of each source's function, compiling what neither this library nor the cache holds."""
        sources = list(sources)
        with llvm_lock:
            missing = {source: _key(source, self.target) for source in set(sources) - self._addresses.keys()}
            if missing:
                builder = _llvm().JITLibraryBuilder().add_current_process()
                for source, key in missing.items():
                    builder.add_object_img(_object_code(source, key, self.target)).export_symbol(f"k{key}")
                with in_llvm():
                    self._loaded.append(loaded := builder.link(self._jit, next(_library_names)))
                    loaded.home = self._jit  # Which must outlive it, even if Ctrl-C cuts `_unload` short.
                self._addresses.update((source, loaded[f"k{key}"]) for source, key in missing.items())
            return [self._addresses[source] for source in sources]


@functools.cache
def shared_library(target: Target) -> Library:
    """Return the library of code that lasts as long as the process."""
    return Library(target)


def compact(text: str) -> bytes:
    """Return a source in a fraction of the room. A network's kernels would otherwise keep megabytes of text."""
    return zlib.compress(text.encode(), 1)


def assembly(source: Source, target: Target) -> str:
    """Return the assembly for `source`. The target need not be one that this CPU runs."""
    with in_llvm():
        return _machine(target).emit_assembly(_optimised(_text(source), target))


def _unload(loaded: list[Any], jit: Any) -> None:
    with in_llvm():
        for code in loaded:  # Before the JIT that it lives in, even if a traceback still refers to it.
            code.close()
        jit.close()


def _text(source: Source) -> str:
    return source if isinstance(source, str) else zlib.decompress(source).decode()


def _key(source: Source, target: Target) -> str:
    identity = f"{_llvm().llvm_version_info} {_triple(target)} {target.cpu}{_features(target)}\n{_text(source)}"
    return hashlib.sha256(identity.encode()).hexdigest()[:40]


def _object_code(source: Source, key: str, target: Target) -> bytes:
    code = cache.read(key)
    if code is None:
        with in_llvm():
            code = _machine(target).emit_object(_optimised(_text(source).replace("@entry(", f"@k{key}("), target))
        cache.write(key, code)
    return code


def _optimised(source: str, target: Target) -> Any:
    """Kernels are written already unrolled and vectorised, so they need only their variables put in registers."""
    llvm, machine = _llvm(), _machine(target)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


@functools.cache
def _triple(target: Target) -> str:
    is_native = target.architecture == host_architecture()
    with in_llvm():
        return _llvm().get_process_triple() if is_native else f"{target.architecture}-unknown-linux-gnu"


@functools.cache
def _machine(target: Target) -> Any:
    llvm = _llvm()
    if target.architecture != host_architecture():
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    description = llvm.Target.from_triple(_triple(target))
    return description.create_target_machine(target.cpu, _features(target), opt=2, reloc="pic", codemodel="small")


def _features(target: Target) -> str:
    return ",".join(f"+{extension}" for extension in sorted(target.extensions))


@functools.cache
def _llvm() -> Any:
    import llvmlite.binding as llvm  # A tenth of a second, which small programs never pay.

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm
