"""Writes seeded random programs: views, writes through them, broadcasting, mixed dtypes, products and gradients."""

import math
import random
from dataclasses import replace

import tenon
from tests.fuzz.calls import Calls
from tests.fuzz.program import Difference, Program, on_references

_SMALL, _LARGE = (1, 2, 3, 5, 8, 17), (1, 3, 33, 64, 131, 1031)
_MOST_ELEMENTS = 100_000
_TOLERANCES = {tenon.float64: 1e-8, tenon.float32: 5e-5, tenon.float16: 8e-3, tenon.bfloat16: 5e-2}
_DTYPES = ("float32", "float32", "float64", "int64", "int32", "uint8", "bool", "float16", "bfloat16")


class _Writer:
    """Writes a program a line at a time, running each to learn its shape and to discard those that are refused."""

    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.sizes = r.sample(_LARGE if r.random() < 0.1 else _SMALL, 3) + [0] * (r.random() < 0.05)
        if r.random() < 0.4:  # With a single size most tensors combine, so the graph is dense.
            self.sizes = [max(self.sizes) % 50]
        shape = self.shape(r.choice([1, 2, 2, 2, 3, 4, 4]))
        shapes = tuple(shape if r.random() < 0.6 else self.shape(r.randrange(3)) for _ in range(4))
        self.is_mixed, usual = r.random() < 0.3, r.choice(["float32", "float32", "float64"])
        dtypes = tuple(r.choice(_DTYPES) if self.is_mixed and n else usual for n in range(4))
        tracked = tuple(n for n in range(4) if r.random() < 0.5 and "float" in dtypes[n]) if r.random() < 0.6 else ()
        transposed = tuple(n for n in range(4) if r.random() < 0.25)
        self.program = Program(shapes, (), "", r.randrange(4), tracked, transposed, dtypes=dtypes)
        self.scope, self.names, self.lines = self.program.scope(), [f"x{n}" for n in range(4)], []
        self.refusals, self.is_finite = [], bool(tracked) or r.random() < 0.7

    def shape(self, rank):
        while math.prod(shape := tuple(self.random.choices(self.sizes, k=rank))) > _MOST_ELEMENTS:
            self.sizes.append(2)
        return shape

    def write(self):
        r = self.random
        kinds = [self.pointwise, self.view, self.reduction, self.update, self.product, self.gather, self.window]
        kinds.append(lambda x, shape: Calls(self, x, shape).any())
        weights = [r.random() * weight for weight in (4, 4, 3, 4, 3, 2, 2, 20)]
        length = r.randrange(12, 40) if r.random() < 0.05 else r.randrange(3, 12)
        for _ in range(10 * length):
            if len(self.lines) < length:
                (kind,) = r.choices(kinds, weights)
                name = r.choice(self.names[:4]) if r.random() < (0.4 if kind == self.update else 0.1) else self.pick()
                self.attempt(kind(name, tuple(self.scope[name].shape)))
        results = [self.names[-1], *(name for name in self.names[4:-1] if r.random() < 0.3)]
        losses = [f"{name}.double().sin().sum()" for name in results if self.scope[name].requires_grad]
        if losses and r.random() < 0.5:
            sources = ", ".join(f"x{n}" for n in self.program.tracked)
            self.lines.append(f"grads = tenon.autograd.grad({' + '.join(losses)}, [{sources}], allow_unused=True)")
            for position, n in enumerate(self.program.tracked):
                if r.random() < 0.5:
                    self.lines.append(f"if grads[{position}] is not None: x{n}.detach().sub_(grads[{position}].tanh())")
            results = [*(f"{name}.detach()" for name in results), "*filter(tenon.is_tensor, grads)"]
        tolerance = max(_TOLERANCES.get(self.scope[name].dtype, 0) for name in self.names)
        return replace(self.program, lines=tuple(self.lines), results=", ".join(results), tolerance=tolerance)

    def attempt(self, expression):
        name = f"x{len(self.names)}"
        if expression is None:
            return
        try:
            result = eval(expression, self.scope)
        except MemoryError:
            return
        except tenon.TenonError as error:
            self.refusals.append((len(self.lines), expression, error))
            return
        except Exception as error:
            program = replace(self.program, lines=tuple(self.lines), results=expression)
            raise Difference(f"an error that is not Tenon's own, {error!r:.200}, in\n{program!r}") from error
        if isinstance(result, tuple | list) and result:
            result = result[position := self.random.randrange(len(result))]
            expression += f"[{position}]"
        is_dense = tenon.is_tensor(result) and result.layout == tenon.strided and not result.is_quantized
        if not is_dense or result.is_complex() or result.numel() > 3 * _MOST_ELEMENTS:
            return
        if self.is_finite and "_(" not in expression and not result.detach().isfinite().all():
            return
        self.scope[name] = result
        self.names.append(name)
        self.lines.append(f"{name} = {expression}")

    def pick(self, suits=lambda shape: True):
        """Return a name, most often a recent one."""
        names = [name for name in self.names if suits(tuple(self.scope[name].shape))]
        return self.random.choice(names[-3:] if self.random.random() < 0.5 else names) if names else None

    def within(self, shape):
        """Return the name of a tensor that broadcasts to `shape`."""

        def suits(other):
            return len(other) <= len(shape) and all(a in (1, b) for a, b in zip(other[::-1], shape[::-1], strict=False))

        return self.pick(suits)

    def is_distinct(self, name):
        """Return whether no two elements of a tensor are equal."""
        x = self.scope[name].detach()
        return x.double().unique().numel() == x.numel() and not x.isnan().any()

    def axis(self, shape):
        return self.random.randrange(len(shape) or 1)

    def pointwise(self, x, shape):
        y, z = self.within(shape), self.within(shape)
        forms = [f"{x} + {y}", f"{y} - {x}", f"{x} * {y}.tanh()", f"{x} / ({y} * {y} + 1)", f"{x} * 0.5 + 1", f"-{x}"]
        forms += [f"{x}.sigmoid()", f"F.gelu({x})", f"{x}.clone()", f"tenon.ones_like({x})", f"{x} * 2", f"{x} + {y}"]
        forms += [f"tenon.where({y} > 0.123, {x}, {z})", f"({x} - 0.123).relu()", f"{x}.atan()", f"{x}.contiguous()"]
        if shape:
            forms += [f"{x} + tenon.arange({shape[-1]}) % 3", f"{x} * (tenon.arange({shape[-1]}) > 1)"]
        if self.is_mixed:
            forms += [f"{x}.float()", f"{x}.double()", f"{x} + ({y} > 0.123).to(tenon.int8)"] * 2
            forms += [f"{x} * tenon.ones_like({y}).to(tenon.{dtype})" for dtype in ("bfloat16", "float16", "uint8")]
            forms += [f"({x}.float() * (1 + 2j)).transpose(0, -1).flatten().imag"]
        return self.random.choice(forms)

    def view(self, x, shape):
        r, axis = self.random, self.axis(shape)
        shuffled, before = r.sample(range(len(shape)), len(shape)), ":, " * axis
        forms = [f"{x}.permute({shuffled})", f"{x}.reshape({[shape[n] for n in shuffled]})", f"{x}.flatten({axis})"]
        forms += [f"{x}[{before}{cut}]" for cut in ("1:", ":-1", "::2", "0", "-1", "None")]
        forms += [f"{x}.transpose(0, -1)", f"{x}.flip({axis})", f"{x}.detach()"]
        return r.choice([*forms, f"{self.within(shape)}.expand({shape}) * 1"])

    def reduction(self, x, shape):
        r, axis = self.random, self.axis(shape)
        axes = sorted({axis, *(n for n in range(len(shape)) if r.random() < 0.3)})
        forms = [f"{x}.{name}({axes}, keepdim={r.random() < 0.7})" for name in ("mean", "mean", "logsumexp")]
        forms += [f"{x}.sum({axes}, keepdim=True) / {math.prod(shape) + 1}", f"{x} - {x}.mean({axes}, keepdim=True)"]
        forms += [f"{x}.detach().amax({axes}, keepdim=True)", f"{x}.softmax({axis})", f"{x}.log_softmax({axis})"]
        forms.append(f"F.layer_norm({x}, {shape[axis:]}, eps=0.1)")
        forms.append(f"F.batch_norm({x}, None, None, training=True, eps=0.1)")
        forms.append(f"{x}.mean({axes}) + ({x} * {self.pick(shape.__eq__)}.tanh()).mean({axes})")
        return r.choice(forms) if 0 not in shape else f"{x}.sum({axes})"

    def update(self, x, shape):
        r, y, before = self.random, self.within(shape), ":, " * self.axis(shape)
        forms = [f"{x}.add_({y}.clone())", f"{x}.mul_(0.5)", f"{x}.copy_({y}.clone())", f"{x}.sub_({y}.tanh())"]
        forms += [f"{x}[{before}1:].copy_({x}[{before}:-1] * 0.5)", f"{x}[{before}0].fill_(0.25)"]
        forms += [f"{x}[{before}::2].mul_(-1)", f"{x}.masked_fill_({y} > 0.123, 0.5)", f"{x}.copy_({x}.flip(0) + {y})"]
        forms += [f"{x}.copy_({x}.mT * 0.5 + {y})", f"{x}.copy_({x} - {x}[{before}:1])"]
        return r.choice(forms)

    def product(self, x, shape):
        if not shape:
            return None
        rows, depth = math.prod(shape[:-1]), shape[-1]
        y = self.pick(lambda other: len(other) == 2 and other[0] == depth and rows * other[1] < _MOST_ELEMENTS)
        w = self.pick(lambda other: len(other) == 2 and other[1] == depth and rows * other[0] < _MOST_ELEMENTS)
        forms = [f"{x} @ {y} / {depth + 1}"] * bool(y) + [f"F.linear({x}, {w}) / {depth + 1}"] * bool(w)
        if len(shape) > 1 and math.prod(shape[:-2]) * depth**2 < _MOST_ELEMENTS:
            forms.append(f"{x}.mT @ {self.pick(shape.__eq__)} / {shape[-2] + 1}")
        return self.random.choice(forms or [None])

    def gather(self, x, shape):
        r, axis, y = self.random, self.axis(shape), self.pick(shape.__eq__)
        if not shape or not shape[axis] or math.prod(shape) > _MOST_ELEMENTS:
            return None
        index = f"tenon.tensor({[r.randrange(shape[axis]) for _ in range(3)]})"
        forms = [f"tenon.cat([{x}, {y}], {axis})", f"{x}.index_select({axis}, {index})", f"F.pad({x}, (1, 2))"]
        forms += [f"{x}.index_add({axis}, {index}, {y}.index_select({axis}, {index}))", f"{x}.roll(1, {axis})"]
        return r.choice([*forms, f"{x}.cumsum({axis}) / {shape[axis]}"])

    def window(self, x, shape):
        r = self.random
        if len(shape) not in (3, 4) or 0 in shape or shape[-3] > 64:
            return None
        groups = r.choice([1, shape[-3]])
        kernel = (r.choice([shape[-3], 2 * groups]), shape[-3] // groups, r.randint(1, 3), r.randint(1, 3))
        count, y = math.prod(kernel), self.pick(lambda other: 0 not in other)
        weight = f"{y}.flatten()[tenon.arange({count}) % {self.scope[y].numel()}].view({kernel})"
        settings = f"{r.randint(1, 2)}, {r.randint(0, 1)}"
        convolution = f"F.conv2d({x}, {weight}, None, {settings}, {r.randint(1, 2)}, {groups}) / {count // kernel[0]}"
        ramp = f"tenon.arange({shape[-2] * shape[-1]}).view({shape[-2:]}).double().sin()"  # It breaks ties.
        pools = [f"F.max_pool2d({x} + {ramp}, 2, {settings})", f"F.avg_pool2d({x}, 3, {settings})"]
        return r.choice([convolution, convolution, *pools])


def generate(seed):
    """Return a program that runs eagerly, and the expressions that Tenon refused along the way."""
    for attempt in range(100):
        with on_references(most_elements=30 * _MOST_ELEMENTS):
            program = (writer := _Writer(f"{seed} {attempt}")).write()
        if not all(writer.scope[name].is_leaf for name in writer.names[:4]):
            continue  # A compiled function cannot change the history of its inputs.
        if _runs(lambda program=program: program.eager) or _runs(program.expected):
            return program, writer.refusals
    raise AssertionError(f"no program for seed {seed}")


def _runs(observe):
    try:
        observe()
    except (tenon.TenonError, IndexError):  # It overwrote what a gradient needs, or a later call has fewer pieces.
        return False
    return True


def integer_program(seed):
    """Return a program that mixes integer widths and booleans in fused loops, whose results must be exact."""
    writer = _Writer(seed)
    r, dtypes = writer.random, ("bool", "uint8", "int8", "int16", "int32", "int64")
    shapes = (writer.shape(r.randint(1, 3)),) * 4
    writer.program = replace(writer.program, shapes=shapes, tracked=(), tolerance=0, dtypes=())
    writer.scope = writer.program.scope()
    for n in range(4):
        writer.attempt(f"(x{n} * 300).long().to(tenon.{r.choice(dtypes)})")
    while len(writer.names) < 24:
        x, y, z = r.choices(writer.names[4:], k=3)
        shape, dtype = tuple(writer.scope[x].shape), f"tenon.{r.choice(dtypes)}"
        forms = [f"{x} {sign} {y}" for sign in ("+", "-", "*", "&", "|", "^", "<", "==", ">>", "<<")]
        forms += [f"{x}.to({dtype})", f"({x} + {y}).to({dtype})", f"~{x}", f"{x}.abs()", f"{x}.maximum({y})"]
        forms += [f"tenon.where({x} > {y}, {y}, {z})", f"{x}.clamp(0, 100)", f"{x}.clone().copy_({y})"]
        forms += [
            f"{x}.{name}({writer.axis(shape)}, keepdim=True)" for name in ("sum", "amax", "any", "prod", "argmin")
        ]
        forms += [f"({x} & 127).float().mul(2).to({dtype})", f"tenon.cat([{x}, {y}], -1)[..., 1::2]"]
        if math.prod(map(max, zip(*(writer.scope[name].shape for name in (x, y, z)), strict=True))) <= _MOST_ELEMENTS:
            writer.attempt(r.choice([*forms, *[f"{x}.mT", f"{x}[..., 1:]"] * (len(shape) > 1)]))
    results = ", ".join(name for name in writer.names[8:] if r.random() < 0.5)
    return replace(writer.program, lines=tuple(writer.lines), results=results)
