from tests.ops.cases import NAN, Case, Probe, Refusal, integers, normal, values

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
BATCH_SIZES, LENGTHS = values(3, 2, 1, 1), values(3, 2, 2)
SEQUENCES = [normal(2, 2), normal(3, 2), normal(1, 2)]


def network(name, batch, layers=1, directions=1, has_biases=True, projected=0, dropout=0.0, hidden=2, dtype="float32"):
    """Return the arguments from `hx` to `bidirectional`, for an input of three features."""
    gates, width, params = GATES[name.removeprefix("aten.")] * hidden, projected or hidden, []
    for layer in range(layers):
        shapes = [(gates, width * directions if layer else 3), (gates, width), *[(gates,)] * 2 * has_biases]
        params += [
            normal(*shape, dtype=dtype) for shape in shapes + [(projected, hidden)] * (projected > 0)
        ] * directions
    h, c = (normal(layers * directions, batch, size, dtype=dtype) for size in (width, hidden))
    return [h, c] if name.endswith("lstm") else h, params, has_biases, layers, dropout, True, directions == 2


def step(name, batch=2, has_biases=True, dtype="float32"):
    """Return the arguments of a cell."""
    _, params, *_ = network(name, batch, has_biases=has_biases, dtype=dtype)
    h = normal(batch, 2, dtype=dtype)
    return normal(batch, 3, dtype=dtype), [h, h] if name == "lstm" else h, *params


def utility(kind, name, note, call, *args):
    def run(torch, *args):
        return call(torch.nn.utils.rnn, *args)

    return kind(name, note, *args).through(run)


def on_a_cpu(torch, input, weight, count, hx, cx, mode, layers, batch_first, dropout, train, both, batch_sizes):
    run, rest = getattr(torch, list(GATES)[mode]), (hx if cx is None else [hx, cx], weight, count > 3, layers, dropout)
    if batch_sizes:
        output, h, *c = run(input, torch.tensor(batch_sizes), *rest, train, both)
    else:
        output, h, *c = run(input, *rest, train, both, batch_first)
    return output, h, *(c or [torch.zeros(0)]), torch.zeros(0, dtype=torch.uint8), torch.zeros(0)


def cudnn(torch, input, weight, count, buffer, hx, cx, mode, hidden, projected, *rest):
    return on_a_cpu(torch, input, weight, count, hx, cx, mode, *rest[:-1])


def miopen(torch, input, weight, count, hx, cx, mode, hidden, *rest):
    return on_a_cpu(torch, input, weight, count, hx, cx, mode, *rest[:-1])


CASES = [
    Case(
        "lstm", "complex", normal(3, 1, 3, dtype="complex128"), *network("lstm", 1, dtype="complex128"), False
    ).loosely(1000, "complex gates have poles"),
    Case("lstm", "projected", normal(3, 2, 3), *network("lstm", 2, 2, 2, projected=1), False),
    Case(
        "lstm", "projected and packed", normal(7, 3), BATCH_SIZES, *network("lstm", 3, 1, 2, False, 1)
    ).reading_values(),
    Refusal("gru", "states of another batch", normal(3, 2, 3), *network("gru", 3), False),
    Refusal("gru", "features differ", normal(3, 2, 4), *network("gru", 2), False),
    Refusal("gru", "integers", integers(3, 2, 3), *network("gru", 2), False),
    Refusal("gru_cell", "states of another batch", normal(3, 3), *step("gru")[1:]),
    Refusal("lstm_cell", "one state", normal(2, 3), [normal(2, 2)], *step("lstm")[2:]),
    Case("gru_cell", "NaN", values([NAN, 0.0, 1.0], [1.0, 2.0, 3.0]), *step("gru")[1:]).up_to_order(0, "all NaN"),
    Case("aten._pack_padded_sequence", "time first", normal(4, 3, 2), LENGTHS, False).reading_values(),
    Case("aten._pack_padded_sequence", "batch first", integers(3, 4), LENGTHS, True).reading_values(),
    Refusal("aten._pack_padded_sequence", "unsorted", normal(4, 2), values(1, 2), False).reading_values(),
    Refusal("aten._pack_padded_sequence", "length 0", normal(4, 2), values(1, 0), False).reading_values(),
    Refusal("aten._pack_padded_sequence", "too few lengths", normal(4, 2), values(1), False).reading_values(),
    Case("aten._pad_packed_sequence", "longer", normal(7, 2), BATCH_SIZES, True, 1.5, 5).reading_values(),
    Refusal("aten._pad_packed_sequence", "shorter", normal(7, 2), BATCH_SIZES, True, 0, 2).reading_values(),
    utility(Case, "pad_sequence", "right", lambda rnn, xs: rnn.pad_sequence(xs, padding_value=2.0), SEQUENCES),
    utility(
        Case, "pad_sequence", "left", lambda rnn, xs: rnn.pad_sequence(xs, True, -1, "left"), [integers(2), integers(0)]
    ),
    utility(Refusal, "pad_sequence", "nothing", lambda rnn: rnn.pad_sequence([])),
    utility(
        Case, "pack_sequence", "unsorted", lambda rnn, xs: rnn.pack_sequence(xs, False), SEQUENCES
    ).reading_values(),
    utility(
        Case,
        "unpack_sequence",
        "unsorted",
        lambda rnn, xs: rnn.unpack_sequence(rnn.pack_sequence(xs, False)),
        SEQUENCES,
    ).reading_values(),
    utility(
        Case,
        "pad_packed_sequence",
        "total_length",
        lambda rnn, x: rnn.pad_packed_sequence(rnn.pack_padded_sequence(x, [1, 3], True, False), False, 7.0, 4),
        normal(2, 3, 2),
    ).reading_values(),
]
for name in GATES:
    CASES += [
        Case(name, "two layers both ways", normal(2, 3, 3), *network(name, 2, 2, 2), True),
        Case(name, "packed", normal(7, 3), BATCH_SIZES, *network(name, 3, 2, 2)).reading_values(),
        Case(name, "empty batch", normal(2, 0, 3), *network(name, 0), False),
        Case(f"aten.{name}", "no biases", normal(3, 2, 3), *network(name, 2, has_biases=False), False),
        Case(f"{name}_cell", "ordinary", *step(name)),
        Case(f"aten.{name}_cell", "no biases", *step(name, has_biases=False)),
        *(
            Probe(f"{name}_cell", dtype, *step(name, dtype=dtype)).up_to_order(1, "16 bits are too few for more")
            for dtype in ("float16", "float64", "complex128")
        ),
    ]

(H, C), PROJECTING, *_ = network("lstm", 2, projected=1)
STATE, WEIGHTS, *_ = network("gru", 3, directions=2)
CASES += [
    Case(
        "aten._cudnn_rnn",
        "projected LSTM",
        normal(2, 3, 3),
        PROJECTING,
        5,
        None,
        H,
        C,
        2,
        2,
        1,
        1,
        True,
        0.0,
        True,
        False,
        [],
        None,
    ).like(cudnn),
    Case(
        "aten.miopen_rnn",
        "packed GRU",
        normal(5, 3),
        WEIGHTS,
        4,
        STATE,
        None,
        3,
        2,
        1,
        False,
        0.0,
        True,
        True,
        [3, 2],
        None,
    )
    .like(miopen)
    .reading_values(),
]
