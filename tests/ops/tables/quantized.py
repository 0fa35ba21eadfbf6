"""The ordinary operators on quantized tensors. A row's note is an expression of `q`, or of `c` (per channel)."""

from tests.ops.cases import Case, normal, values

UNIFORM = """
q.view(-1); q.reshape(4, -1); q.permute(3, 0, 2, 1); q.transpose(1, 2).contiguous(); q[0, 1:, ::2]; q[0, 0].T
q[:, [2, 0]]; q.unsqueeze(2).squeeze(); q.expand(2, 3, 4, 4); q.chunk(2, 1)[1]; q.flip(2); q.repeat(2, 1, 1, 1)
q.max(); q.min(1).values; q.sort().values; q.topk(2).values; q.relu(); q.clone().relu_(); q.clamp(-0.3, 0.42)
F.relu6(q); F.hardtanh(q.clone(), -0.5, 0.5, True); F.leaky_relu(q, 0.3); F.threshold(q, 0.2, 1.5); F.gelu(q)
q.sigmoid(); q.tanh(); F.hardsigmoid(q); q.mean(1); q.mean(); F.max_pool2d(q, 3, 2, 1); F.avg_pool2d(q, 2)
F.avg_pool2d(q, 3, 1, 1, count_include_pad=False); F.adaptive_avg_pool2d(q, 2); F.interpolate(q, scale_factor=1.5)
F.adaptive_avg_pool2d(q.contiguous(memory_format=T.channels_last), 2); F.pad(q[0, 0], (1, 2)); q > 0.2; q == q[0, 0]
F.pad(q[0, :1], (1, 1), "reflect"); T.cat([q, q.sigmoid()], 1); q.masked_fill(q < 0, 0.77); q.clone().fill_(0.3)
q.clone().copy_(q.tanh()); q.clone().copy_(q.dequantize() * 2); F.channel_shuffle(q, 3); F.dropout(q, 0.5, False)
c.clone().fill_(0.4); c.contiguous(memory_format=T.channels_last); c > q
"""
READING = """
c[:, 1]; c[:, 1:]; c[:, 2:]; c[..., 1:3]; c[None]; c.unsqueeze(0).squeeze(0); c.chunk(2, 1)[0]
F.pad(q[0, 0], (1, 0), value=0.5); T.quantize_per_tensor_dynamic(q.dequantize(), q.dtype, False)
T.quantize_per_tensor_dynamic(q.dequantize().abs() * 1e-4, q.dtype, True)
"""


def evaluating(expression, dtype):
    function = eval(f"lambda T, F, q, c: {expression}")

    def call(library, x, scales, zero_points):
        q = library.quantize_per_tensor(x, 0.03, 41, getattr(library, dtype))
        c = library.quantize_per_channel(x, scales, zero_points, 1, getattr(library, dtype))
        result = function(library, library.nn.functional, q, c)
        return (result.int_repr(), result.dequantize()) if result.is_quantized else result

    arguments = normal(1, 3, 4, 4).constant(), values(0.02, 0.1, 0.04).constant(), values(0, 7, 99)
    return Case("int_repr", f"{expression} in {dtype}", *arguments).through(call)


def expressions(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


CASES = [evaluating(each, ("quint8", "qint8")[n % 2]) for n, each in enumerate(expressions(UNIFORM))]
CASES += [evaluating(each, "qint8").reading_values() for each in expressions(READING)]
