import array

import numpy as np

from tests.ops.cases import Case, Named, Refusal, each_dtype, find, integers, normal, values

VECTOR, MATRIX, IMAGES, VOLUMES = normal(6), normal(2, 3), normal(1, 2, 2, 3), normal(1, 2, 1, 2, 2)
FIXED = MATRIX.constant()


def on_a_copy(name, note, x, *args, **kwargs):
    """A row for a method that rebinds its tensor, which a compiled function may do only to one that it made."""
    method = name.removeprefix("aten.")

    def call(library, x, *args, **kwargs):
        own = x * 1
        function = getattr(library.Tensor, name) if method == name else find(library, name)
        assert function(own, *args, **kwargs) is own
        return own

    return Case(name, note, x, *args, **kwargs).through(call).contiguous_only()


def in_order(name, note, order, *args, **kwargs):
    """A row whose result must lie in memory in `order`, which viewing it flat in that order shows."""

    def call(library, *args, **kwargs):
        return find(library, name)(*args, **kwargs).permute(order).view(-1)

    return Case(name, note, *args, **kwargs).through(call).contiguous_only()


def strided(note, x, call, kind=Case):
    return kind("as_strided", note, x).through(lambda library, x: call(x)).contiguous_only()


def write_strided(x):
    x.as_strided((2,), (3,), 1).mul_(3)
    return x


def write_bits(library, x):
    x.view(library.int32).bitwise_and_(0x7FFFFFFF)
    return x


CASES = [
    Case("as_strided", "overlapping", VECTOR, (2, 3), (2, 1), 1).contiguous_only(),
    Case("as_strided", "a stride of 0", MATRIX, (2, 2), (0, 3)).contiguous_only(),
    Case("as_strided", "0-dim", VECTOR, (), (), 5).contiguous_only(),
    Case("as_strided", "nothing, anywhere", VECTOR, (0, 9), (9, 9), 99).contiguous_only(),
    *(case.contiguous_only() for case in each_dtype("as_strided", (3,), size=(2,), stride=(1,), storage_offset=1)),
    strided("a view starts at its own offset", VECTOR, lambda x: x[2:].as_strided((2,), (2,))),
    strided("an offset counts from the base", VECTOR.constant(), lambda x: x[3:].as_strided((2,), (4,), 1)),
    strided("memory order, not logical order", MATRIX, lambda x: (x.T * 2).as_strided((3,), (1,))),
    strided("written through", VECTOR, write_strided),
    Refusal("as_strided", "past the end", VECTOR, (2, 3), (3, 1), 1),
    Refusal("as_strided", "a negative stride", VECTOR, (2,), (-1,), 3),
    Refusal("as_strided", "a negative offset", VECTOR, (2,), (1,), -1),
    Refusal("as_strided", "too few strides", VECTOR, (2, 2), (1,)),
    Case("as_strided_scatter", "a column", MATRIX, normal(2), (2,), (3,), 1)
    .contiguous_only()
    .up_to_order(0, "PyTorch gives the input the gradient of the replaced part"),
    Refusal("as_strided_scatter", "wrong shape", VECTOR, normal(3), (2,), (1,)),
    on_a_copy("as_strided_", "overlapping", VECTOR, (2, 2), (1, 1), 2),
    on_a_copy("t_", "a matrix", MATRIX),
    Refusal("t_", "images", IMAGES).through(lambda lib, x: x.clone().t_()),
    on_a_copy("transpose_", "images", IMAGES, 0, -1),
    on_a_copy("resize_", "smaller", FIXED, (2, 2)),
    on_a_copy("resize_", "channels last", IMAGES.constant(), (1, 3, 2, 1), memory_format=Named("channels_last")),
    Case("resize_", "larger keeps the elements", FIXED)
    .through(lambda lib, x: x.clone().resize_(3, 3)[:2])
    .contiguous_only(),
    Refusal("resize_", "negative", FIXED, (-1,)),
    on_a_copy("resize_as_", "a vector", FIXED, integers(4)),
    on_a_copy("set_", "a tensor", FIXED, VECTOR.constant()),
    on_a_copy("set_", "a window", FIXED, VECTOR.constant(), 1, (2, 2), (1, 2)),
    on_a_copy("set_", "nothing", FIXED),
    Case("set_", "a storage", FIXED)
    .through(lambda lib, x: x.new().set_(x[1].untyped_storage(), 1, (2,), (2,)))
    .contiguous_only(),
    Refusal("set_", "wrong dtype", FIXED, integers(2)),
    Case("view", "the bits of floats", FIXED, Named("int32")),
    Case("view", "as bytes", FIXED, Named("uint8")).contiguous_only(),
    Case("view", "as wider elements", integers(2, 4, dtype="int16"), dtype=Named("int32")).contiguous_only(),
    Case("view", "bits written through", FIXED).through(write_bits),
    Refusal("view", "an odd row", FIXED, Named("float64")),
    Refusal("view", "an odd offset", VECTOR).through(lambda lib, x: x[1:5].view(lib.float64)),
    Case("empty_strided", "gaps", (2, 2), (1, 5), dtype=Named("int32")).random(),
    Refusal("empty_strided", "a negative stride", (2,), (-1,)),
    Case("new_empty_strided", "its dtype", integers(1), (2, 3), (1, 2)).random(),
    in_order("empty_permuted", "columns first", (1, 0), (2, 3), (1, 0)).random(),
    Refusal("empty_permuted", "too few", (2, 3), (0,)),
    in_order("empty", "channels last", (0, 2, 3, 1), (1, 2, 2, 3), memory_format=Named("channels_last")).random(),
    in_order("clone", "channels last in 3-d", (0, 2, 3, 4, 1), VOLUMES, memory_format=Named("channels_last_3d")),
    in_order("ones_like", "channels last", (0, 2, 3, 1), IMAGES, memory_format=Named("channels_last")),
    Case("zeros_like", "keeps the order", MATRIX)
    .through(lambda lib, x: lib.zeros_like(x.T).T.view(-1))
    .contiguous_only(),
    Refusal("zeros_like", "channels last needs images", MATRIX, memory_format=Named("channels_last")),
    Case("zeros", "layout and pinning", 2, layout=Named("strided"), pin_memory=False, device="cpu"),
    Refusal("zeros", "an unknown keyword", 2, colour="red"),
    Case("pin_memory", "a copy", MATRIX).like(lambda torch, x: x.clone()),
    Case("scalar_tensor", "an int becomes a float", 3),
    Case("fill", "a tensor keeps its history", MATRIX, normal()),
    Case("range", "includes the end", 1, 2, 0.25),
    Case("range", "integers, downwards", 5, 0, -2, dtype=Named("int64")),
    Refusal("range", "the wrong way", 1, 0),
    Case("logspace", "base 2", -1, 3, 5, 2),
    Case("logspace", "one step", 2, 3, 1, dtype=Named("int32")),
    Case("logspace", "complex", 0, 1j, 3),
    Refusal("logspace", "negative steps", 0, 1, -1),
    Case("new", "values", integers(1), [[1, 2]]),
    Case("new", "sizes", MATRIX, 2, 1).random(),
    Case("new", "a tensor is shared", MATRIX, VECTOR),
    Case("new", "the constructor", MATRIX).through(lambda lib, x: [lib.Tensor(x), lib.Tensor([1, 2]), lib.Tensor()]),
    Refusal("new", "a tensor of another dtype", MATRIX, integers(1)),
    Case("asarray", "shares", FIXED),
    Case("asarray", "copies", FIXED, copy=True),
    Case("asarray", "a list", [1, 2], dtype=Named("float64")),
    Case("asarray", "a buffer", bytearray([1, 0, 2, 0]), dtype=Named("int16")),
    Refusal("asarray", "cannot share", FIXED, dtype=Named("int32"), copy=False),
    Case("frombuffer", "a part", array.array("f", [1, 2, 3]), dtype=Named("float32"), count=1, offset=4),
    Refusal("frombuffer", "a partial element", bytearray(3), dtype=Named("int16")),
    Refusal("frombuffer", "too many", bytearray(4), dtype=Named("int16"), count=3),
    Case("from_dlpack", "an array", np.arange(3)),
    Case("apply_", "squares", FIXED, lambda x: x * x).reading_values(),
    Case("map_", "broadcasts", integers(2, 2), values(1, 5), lambda x, y: x - y).reading_values(),
    Case("map2_", "three", integers(2), integers(2), integers(2), lambda x, y, z: x * y + z).reading_values(),
]
