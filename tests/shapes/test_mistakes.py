"""Realistic mistakes. Each program is given as a file: `wrong` on its marked line, and then with the correction."""

import re
import runpy

import pytest

import tenon

PRELUDE = """\
import math
import tenon
from tenon import Tensor, int64, nn
from tenon.nn import functional as F
"""

# In each program, «wrong¦right» is the mistake. It is caught on that line, or on the one that ends in `# here`.
MISTAKES = {
    "keys are not transposed": ("matmul: .*d columns", """
def f(q: Tensor["b n d"], k: Tensor["b m d"]) -> Tensor["b n m"]:
    return q @ «k¦k.mT» * q.size(-1) ** -0.5"""),
    "a transposition that square data would hide": ("dimension 1 is m, not n", """
def f(q: Tensor["b n d"], k: Tensor["b m d"]) -> Tensor["b n m"]:
    scores = «k @ q.mT¦q @ k.mT»
    return scores / math.sqrt(q.size(-1))  # here"""),
    "a column meets a vector": ('"n n", but is declared "n"', """
def f(predicted: Tensor["n 1"], target: Tensor["n"]) -> Tensor["n"]:
    return («predicted¦predicted.squeeze(1)» - target) ** 2"""),
    "keepdim is forgotten": ("sub: .*do not broadcast", """
def f(x: Tensor["n d"]):
    return x - x.sum(1«¦, keepdim=True») / x.size(1)"""),
    "the wrong axis is reduced": ('"b n", but', """
def f(x: Tensor["b n d"]) -> Tensor["b d"]:
    return x.mean(«2¦1»)"""),
    "the wrong axis is joined": ("cat: ", """
def f(past: Tensor["b n d"], new: Tensor["b m d"]) -> Tensor["b n+m d"]:
    return tenon.cat([past, new], «2¦1»)"""),
    "stack for cat": ("3 dimensions", """
def f(x: Tensor["b d"], y: Tensor["b d"]) -> Tensor["b 2*d"]:
    return tenon.«stack¦cat»([x, y], 1)"""),
    "heads are split without a transpose": ("dimension 1 is n, not heads", """
def f(x: Tensor["b n heads*d"], heads: int) -> Tensor["b heads n d"]:
    return x.view(*x.shape[:2], heads, -1)«¦.transpose(1, 2)»"""),
    "heads are merged by a view of a transpose": ("view: .*use reshape", """
def f(x: Tensor["b h n d"]) -> Tensor["b n h*d"]:
    b, h, n, d = x.shape
    return x.transpose(1, 2).«view¦reshape»(b, n, h * d)"""),
    "a reshape loses a factor": ("reshape: .*does not fit", """
def f(x: Tensor["b c h w"]):
    b, c, h, w = x.shape
    return x.reshape(b, «h * w¦c * h * w»)"""),
    "the batch is flattened too": ("1 dimension", """
def f(x: Tensor["b c h w"]) -> Tensor["b c*h*w"]:
    return x.flatten(«¦1»)"""),
    "the classifier has the wrong width": ("linear: .*400", """
convolve, classify = nn.Conv2d(1, 16, 5), nn.Linear(«400¦2304», 10)
def f(x: Tensor["b 1 28 28"]):
    x = F.max_pool2d(convolve(x), 2)
    return classify(x.flatten(1))  # here"""),
    "images are channels-last": ("conv2d: .*h channels", """
convolve = nn.Conv2d(3, 8, 3)
def f(x: Tensor["b h w 3"]):
    return convolve(«x¦x.permute(0, 3, 1, 2)»)"""),
    "a residual branch has no padding": ("add: .*h-2", """
convolve = nn.Conv2d(8, 8, 3, padding=«0¦1»)
def f(x: Tensor["b 8 h 16"]):
    y = convolve(x)
    return x + F.pad(y, (0, 16 - y.size(3)))  # here"""),
    "a shortcut is not strided": ("add: ", """
main, shortcut = nn.Conv2d(8, 16, 3, 2, 1), nn.Conv2d(8, 16, 1, «1¦2»)
def f(x: Tensor["b 8 h w"]):
    return main(x) + shortcut(x)  # here"""),
    "a skip's channels are not counted": ("conv2d: .*16 channels", """
up, merge = nn.ConvTranspose2d(8, 8, 2, 2), nn.Conv2d(«8¦16», 8, 1)
def f(x: Tensor["b 8 h w"]):
    y = tenon.cat([x, up(F.max_pool2d(x, 2))], 1)
    return merge(y)  # here"""),
    "upsampling falls one short": ("2\\*h-1, not 2\\*h", """
up = nn.ConvTranspose2d(4, 4, 3, 2, 1, output_padding=«0¦1»)
def f(x: Tensor["b 4 h w"]) -> Tensor["b 4 2*h 2*w"]:
    return up(x)  # here"""),
    "a sequence goes to conv1d as it is": ("conv1d: ", """
convolve = nn.Conv1d(32, 64, 3)
def f(x: Tensor["b n 32"]):
    return convolve(«x¦x.mT»)"""),
    "batch norm has the wrong width": ("batch_norm: ", """
layers = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(«32¦16»))
def f(x: Tensor["b 3 h w"]):
    return layers(x)  # here"""),
    "layer norm runs over the length": ("layer_norm: ", """
norm = nn.LayerNorm(32)
def f(x: Tensor["b 32 n"]):
    return norm(«x¦x.mT»)"""),
    "a bias is not lined up with the channels": ("add: ", """
def f(x: Tensor["b c h w"], bias: Tensor["c"]):
    return x + «bias¦bias[:, None, None]»"""),
    "a padding mask lacks the query axis": ("masked_fill: ", """
def f(scores: Tensor["b n m"], padding: Tensor["b m", tenon.bool]):
    return scores.masked_fill(«padding¦padding[:, None]», -math.inf)"""),
    "logits keep their classes last": ("cross_entropy: ", """
def f(logits: Tensor["b n v"], targets: Tensor["b n", int64]) -> Tensor[""]:
    return F.cross_entropy(«logits¦logits.mT», targets)"""),
    "only the targets are shifted": ("cross_entropy: ", """
def f(logits: Tensor["b n v"], tokens: Tensor["b n", int64]):
    return F.cross_entropy(«logits¦logits[:, :-1]».flatten(0, 1), tokens[:, 1:].flatten())"""),
    "floats are looked up": ("embedding: .*float32", """
embed = nn.Embedding(10, 4)
def f(tokens: Tensor["b n"]):
    return embed(«tokens¦tokens.long()»)"""),
    "doubles meet a layer": ("linear: .*float64", """
layer = nn.Linear(4, 4)
def f(x: Tensor["b 4", tenon.float64]):
    return layer(«x¦x.float()»)"""),
    "max for argmax": ("float32, but is declared tenon.int64", """
def f(logits: Tensor["b c"]) -> Tensor["b", int64]:
    return logits.«amax¦argmax»(1)"""),
    "an LSTM is not batch-first": ("dimension 0 is n, not b", """
lstm = nn.LSTM(8, 16, batch_first=«False¦True»)
def f(x: Tensor["b n 8"]) -> Tensor["b 16"]:
    _, (hidden, _) = lstm(x)
    return hidden[-1]  # here"""),
    "both directions are not counted": ("linear: .*32", """
gru, head = nn.GRU(8, 16, bidirectional=True), nn.Linear(«16¦32», 5)
def f(x: Tensor["n b 8"]):
    return head(gru(x)[0])  # here"""),
    "positions are counted along the batch": ("add: ", """
places = nn.Embedding(512, 8)
def f(x: Tensor["b n 8"]):
    return x + places(tenon.arange(x.size(«0¦1»)))"""),
    "einsum's letters are swapped": ("einsum: ", """
def f(weights: Tensor["b n m"], values: Tensor["b m d"]):
    return tenon.einsum("«bmn¦bnm»,bmd->bnd", weights, values)"""),
    "gather's index lacks an axis": ("gather: ", """
def f(q: Tensor["b actions"], chosen: Tensor["b", int64]):
    return q.gather(1, «chosen¦chosen[:, None]»)"""),
    "a batch size is written in": ("b, 16", """
def f(x: Tensor["b 16"]):
    return x + tenon.zeros(«32¦x.size(0)», 16)"""),
    "arguments are swapped at a call": ("project: w is", """
def project(x: Tensor["n d"], w: Tensor["d k"]) -> Tensor["n k"]:
    return x @ w
def f(x: Tensor["b i"], w: Tensor["i o"]):
    return project(«w, x¦x, w»)"""),
    "too few sizes are unpacked": ("ValueError: too many values", """
def f(x: Tensor["b n d"]):
    «b, n¦b, n, _» = x.shape
    return x.view(b * n, -1)"""),
    "only one side is masked": ("sub: .*u0", """
def f(x: Tensor["n"], y: Tensor["n"]):
    return x[y > 0] - «y¦y[y > 0]»"""),
    "a batch is taken to be one axis": ("transpose: .*out of range", """
def f(x: Tensor["*batch n d"]) -> Tensor["*batch d n"]:
    return x.transpose(«2, 3¦-2, -1»)"""),
    "a saved result is overwritten": ("modified by an inplace", """
layer = nn.Linear(4, 4)
def f(x: Tensor["b 4"]):
    y = layer(x).sigmoid()
    «y *= 2¦y = y * 2»
    y.sum().backward()  # here"""),
}  # fmt: skip


def written(path, program, version):
    path.write_text(PRELUDE + re.sub("«(.*?)¦(.*?)»", lambda match: match[version], program), encoding="utf-8")
    return runpy.run_path(str(path), run_name="program")["f"]


@pytest.mark.parametrize(("message", "program"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_caught_at_its_line_and_its_correction_passes(message, program, tmp_path):
    lines = (PRELUDE + program).splitlines()
    marked = max(number for number, line in enumerate(lines, 1) if "«" in line or line.endswith("# here"))
    with pytest.raises(tenon.ShapeError) as caught:
        tenon.check(written(tmp_path / "wrong.py", program, 1))
    assert str(caught.value).startswith(f"{tmp_path / 'wrong.py'}:{marked}: ")
    assert re.search(message, caught.value.cause)
    tenon.check(written(tmp_path / "right.py", program, 2))
