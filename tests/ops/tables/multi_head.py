from tests.ops.cases import Case, Refusal, integers, normal, values

QUERY, KEY, WEIGHT = normal(2, 2, 4), normal(3, 2, 4), normal(12, 4)
PADDING = values([False, True, False], [False, False, True])
CAUSAL = values([False, True, True], [False, False, True])
APART = {"q_proj_weight": normal(4, 4), "k_proj_weight": normal(4, 3), "v_proj_weight": normal(4, 1)}


def attention(kind, note, query=QUERY, key=KEY, value=None, heads=2, extra=None, zeros=False, rate=0.0, **options):
    projections = WEIGHT, normal(12), extra, extra, zeros, rate, normal(4, 4), normal(4)
    case = kind("multi_head_attention_forward", note, query, key, value or key, 4, heads, *projections, **options)
    return case.loosely(10, "normal weights make large scores")


CASES = [
    attention(Case, "ordinary"),
    attention(Case, "both masks", key_padding_mask=PADDING, attn_mask=CAUSAL, average_attn_weights=False),
    attention(Case, "a float mask for each head", attn_mask=normal(4, 2, 3), need_weights=False),
    attention(Case, "causal", attn_mask=CAUSAL, is_causal=True, need_weights=False),
    attention(Case, "unbatched", normal(2, 4), normal(3, 4), key_padding_mask=values(True, False, False)),
    attention(Case, "extra keys as vectors", extra=normal(4)),
    attention(Case, "extra keys", extra=normal(1, 1, 4), zeros=True, key_padding_mask=PADDING),
    attention(
        Case, "separate weights", QUERY, normal(3, 2, 3), normal(3, 2, 1), use_separate_proj_weight=True, **APART
    ),
    attention(Case, "static keys and values", static_k=normal(4, 1, 2), static_v=normal(4, 1, 2)),
    attention(Case, "no dropout in evaluation", rate=0.5, training=False),
    attention(Case, "dropout", rate=0.5).random(),
    attention(Case, "no key in sight", attn_mask=values([True] * 3, [False] * 3)).up_to_order(0, "all NaN"),
    attention(Refusal, "heads do not divide", heads=3),
    attention(Refusal, "features differ", normal(2, 2, 3)),
    attention(Refusal, "batches differ", normal(2, 3, 4)),
    attention(Refusal, "lengths differ", value=normal(2, 2, 4)),
    attention(Refusal, "transposed mask", attn_mask=normal(3, 2)),
    attention(Refusal, "integer mask", attn_mask=integers(2, 3)),
    attention(Refusal, "transposed padding", key_padding_mask=normal(3, 2)),
    attention(Refusal, "causal with no mask", is_causal=True),
]
