"""Rows of the operator tables, and how a row is run. The real MXNet imports this too, so it is Python 3.8.

A row is `Case(path, what it guards, *inputs, **settings)`, where `path` is what follows `mx.nd.`. Inputs are NumPy
arrays, by position or by name. `scripts/record_mxnet.py <family>` stores MXNet's answers for `tables/<family>.py`.
"""

import functools
import importlib
import zlib
from pathlib import Path

import numpy as np

TABLES = Path(__file__).parent / "tables"
EXPECTED = Path(__file__).parent / "expected"


def _random(*key):
    return np.random.RandomState(zlib.crc32(repr(key).encode()))


def normal(*shape, seed=0, dtype="float32"):
    """Return normal values. The same arguments give the same array, so vary `seed` among inputs of one shape."""
    return _random(shape, seed).standard_normal(shape).round(2).astype(dtype)


def uniform(low, high, *shape, seed=0, dtype="float32"):
    return _random(shape, seed, low, high).uniform(low, high, shape).round(2).astype(dtype)


def integers(low, high, *shape, seed=0, dtype="float32"):
    return _random(shape, seed, low, high).randint(low, high, shape).astype(dtype)


def values(*elements, dtype="float32"):
    return np.array(elements, dtype)


class Case:
    def __init__(self, path, label, /, *inputs, **settings):
        self.path, self.label = path, label
        self.positional = inputs
        self.named = {key: value for key, value in settings.items() if isinstance(value, np.ndarray)}
        self.settings = {key: value for key, value in settings.items() if key not in self.named}
        self.inputs = [*inputs, *self.named.values()]
        self.is_training = self.is_refused = self.is_compiled = self.is_differenced = False
        self.has_gradient, self.fronts, self.definition, self.check, self.rtol = True, ("nd", "sym"), None, None, None
        self.constants = ()

    def __str__(self):
        return f"{self.path}: {self.label}"

    def _with(self, **changes):
        vars(self).update(changes)
        return self

    def training(self):
        """Run in training mode."""
        return self._with(is_training=True)

    def refused(self):
        """Both libraries raise `MXNetError`."""
        return self._with(is_refused=True)

    def forward_only(self):
        """MXNet has no gradient for it."""
        return self._with(has_gradient=False)

    def constant(self, *positions):
        """Take no gradient for these inputs."""
        return self._with(constants=positions)

    def only(self, front):
        """It exists only for "nd" or for "sym"."""
        return self._with(fronts=(front,))

    def compiled(self):
        """Check the executor's generated code too. The first row of every eighth operator gets that anyway."""
        return self._with(is_compiled=True)

    def loosely(self, rtol, reason):
        return self._with(rtol=rtol)

    def differenced(self):
        """MXNet's gradient is wrong or missing, so check ours by finite differences in float64."""
        return self._with(is_differenced=True)

    def defined_by(self, function):
        """MXNet cannot run it, or is wrong: `function` of the NumPy inputs gives the output, or a list of them."""
        return self._with(definition=function, is_differenced=True)

    def satisfying(self, check):
        """It is random: only shapes and dtypes are recorded, and `check(*outputs)` must be true in both libraries."""
        return self._with(check=check, has_gradient=False)

    @property
    def differentiated(self):
        """The positions of the inputs whose gradients are checked."""
        floats = (n for n, array in enumerate(self.inputs) if array.dtype.kind == "f" and n not in self.constants)
        return list(floats) if self.has_gradient and not self.is_refused else []

    def call(self, module, inputs):
        function = functools.reduce(getattr, self.path.split("."), module)
        count = len(self.positional)
        return function(
            *inputs[:count], **{key: inputs[count + n] for n, key in enumerate(self.named)}, **self.settings
        )

    def symbol(self, mx):
        """Return the operator on the variables `x0`, `x1`..., with automatic names counted afresh."""
        with mx.name.NameManager():
            result = self.call(mx.sym, [mx.sym.var(f"x{n}") for n in range(len(self.inputs))])
        return mx.sym.Group(list(result))

    def run(self, mx, front, wanted, inputs=None):
        """Return the outputs, the gradients for the positions `wanted`, and the inputs as they are afterwards."""
        arrays = [mx.nd.array(array, dtype=array.dtype) for array in (self.inputs if inputs is None else inputs)]
        outputs, grads = (self._on_arrays if front == "nd" else self._on_symbols)(mx, arrays, wanted)
        return {"outputs": _numpy(outputs), "gradients": _numpy(grads), "inputs": _numpy(arrays)}

    def _on_arrays(self, mx, arrays, wanted):
        for position in wanted:
            arrays[position].attach_grad()
        with (mx.autograd.record if wanted else mx.autograd.pause)(train_mode=self.is_training):
            result = self.call(mx.nd, arrays)
        outputs = list(result) if isinstance(result, (list, tuple)) else [result]
        if wanted:
            mx.autograd.backward(outputs, _seeds(mx, outputs), train_mode=self.is_training)
        return outputs, [arrays[position].grad for position in wanted]

    def _on_symbols(self, mx, arrays, wanted):
        symbol, named = self.symbol(mx), {f"x{n}": array for n, array in enumerate(arrays)}
        grads = {f"x{n}": mx.nd.zeros_like(arrays[n]) for n in wanted}
        states = {name: named[name] for name in symbol.list_auxiliary_states()}
        executor = self.bind(mx, symbol, named, grads, states)
        outputs = executor.forward(is_train=self.is_training)
        if wanted:
            executor.backward(_seeds(mx, outputs), is_train=self.is_training)
        return outputs, list(grads.values())

    def bind(self, mx, symbol, arrays, grads, states):
        return symbol.bind(mx.cpu(), arrays, grads or None, dict.fromkeys(grads, "write"), states)


def seed_for(position, output):
    """Return the gradient that an output is given."""
    return normal(*output.shape, seed=100 + position).astype(output.dtype)


def _seeds(mx, outputs):
    return [mx.nd.array(seed_for(n, output), dtype=output.dtype) for n, output in enumerate(outputs)]


def _numpy(arrays):
    return [array.asnumpy() for array in arrays]


def encode(array):
    numbers = [float(str(x)) for x in array.flat] if array.dtype.kind == "f" else array.ravel().tolist()
    return [array.dtype.name, list(array.shape), numbers]


def decode(record):
    dtype, shape, numbers = record
    return np.array(numbers, dtype).reshape(shape)


def families():
    return sorted(path.stem for path in TABLES.glob("*.py"))


def cases_of(family):
    cases = importlib.import_module(f"tests.mx.tables.{family}").CASES
    assert len(set(map(str, cases))) == len(cases), f"two rows of {family} have one name"
    return cases
