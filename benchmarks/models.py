"""The models, written once and run unchanged by both libraries. None draws random numbers, so results can agree."""

import itertools

from benchmarks.library import F, nn, torch


def mlp(*widths):
    """Return linear layers of these widths with ReLU between them."""
    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def fashion():
    """Return the network of `examples/digits.py` for Fashion-MNIST, without its dropout."""
    stages = [[*_conv_norm(*widths, 3), nn.ReLU(), nn.MaxPool2d(2)] for widths in ((1, 32), (32, 64))]
    return nn.Sequential(*stages[0], *stages[1], nn.Flatten(), *mlp(64 * 7 * 7, 128, 10))


def _conv_norm(inputs, outputs, kernel, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def _classifier(channels, classes):
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]


def _basic(inputs, outputs, stride):
    return [*_conv_norm(inputs, outputs, 3, stride), nn.ReLU(), *_conv_norm(outputs, outputs, 3)]


def _bottleneck(inputs, outputs, stride):
    narrow = outputs // 4
    middle = [nn.ReLU(), *_conv_norm(narrow, narrow, 3, stride), nn.ReLU()]
    return [*_conv_norm(inputs, narrow, 1), *middle, *_conv_norm(narrow, outputs, 1)]


class _Residual(nn.Module):
    def __init__(self, body, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(*body(inputs, outputs, stride))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Sequential(*_conv_norm(inputs, outputs, 1, stride))

    def forward(self, x):
        return F.relu(self.body(x) + self.shortcut(x))


def _resnet(stem, body, widths, depths, classes):
    blocks, channels = [], stem[0].out_channels
    for stage, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        for block in range(depth):
            blocks.append(_Residual(body, channels, width, stride=2 if stage > 0 and block == 0 else 1))
            channels = width
    return nn.Sequential(*stem, *blocks, *_classifier(channels, classes))


def _large_stem():
    return [*_conv_norm(3, 64, 7, stride=2), nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1)]


def resnet20():
    """Return the ResNet for 32x32 images of ten classes."""
    return _resnet([*_conv_norm(3, 16, 3), nn.ReLU()], _basic, (16, 32, 64), (3, 3, 3), classes=10)


def resnet18():
    """Return the ResNet for 224x224 images of a thousand classes."""
    return _resnet(_large_stem(), _basic, (64, 128, 256, 512), (2, 2, 2, 2), classes=1000)


def resnet50():
    """Return the ResNet of bottlenecks, which strides in their 3x3 convolutions."""
    return _resnet(_large_stem(), _bottleneck, (256, 512, 1024, 2048), (3, 4, 6, 3), classes=1000)


class _InvertedResidual(nn.Module):
    def __init__(self, inputs, outputs, stride, expansion):
        super().__init__()
        wide = inputs * expansion
        widen = [*_conv_norm(inputs, wide, 1), nn.ReLU6()] if expansion > 1 else []
        depthwise = [*_conv_norm(wide, wide, 3, stride, groups=wide), nn.ReLU6()]
        self.body = nn.Sequential(*widen, *depthwise, *_conv_norm(wide, outputs, 1))
        self.has_shortcut = stride == 1 and inputs == outputs

    def forward(self, x):
        return x + self.body(x) if self.has_shortcut else self.body(x)


def mobilenet_v2(classes):
    """Return MobileNetV2 at its full width."""
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    layers, channels = [*_conv_norm(3, 32, 3, stride=2), nn.ReLU6()], 32
    for expansion, width, depth, stride in stages:
        for block in range(depth):
            layers.append(_InvertedResidual(channels, width, stride if block == 0 else 1, expansion))
            channels = width
    return nn.Sequential(*layers, *_conv_norm(channels, 1280, 1), nn.ReLU6(), *_classifier(1280, classes))


class _Attention(nn.Module):
    def __init__(self, width, heads, is_causal):
        super().__init__()
        self.width, self.heads, self.is_causal = width, heads, is_causal
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        return self.merge(F.scaled_dot_product_attention(*self.project(x), is_causal=self.is_causal))

    def project(self, x):
        batch, length, _ = x.shape
        return [part.view(batch, length, self.heads, -1).transpose(1, 2) for part in self.qkv(x).split(self.width, 2)]

    def merge(self, mixed):
        return self.out(mixed.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, width, heads, is_causal):
        super().__init__()
        self.attention = _Attention(width, heads, is_causal)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)


class _PreNormLayer(_Layer):
    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.feed_forward(self.norm2(x))


class _PostNormLayer(_Layer):
    def forward(self, x):
        x = self.norm1(x + self.attention(x))
        return self.norm2(x + self.feed_forward(x))


class _Embeddings(nn.Module):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(512, width)

    def forward(self, tokens):
        return self.tokens(tokens) + self.positions(torch.arange(tokens.shape[1]))


def gpt(vocabulary, width, heads, depth):
    """Return a decoder that gives the next token's logits at each position."""
    layers = [_PreNormLayer(width, heads, is_causal=True) for _ in range(depth)]
    head = [nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)]
    return nn.Sequential(_Embeddings(vocabulary, width), *layers, *head)


class CachedGpt(nn.Module):
    """A decoder that takes one token at a time, with the keys and values of those before it."""

    def __init__(self, vocabulary, width, heads, depth):
        super().__init__()
        self.embeddings = _Embeddings(vocabulary, width)
        self.layers = nn.ModuleList([_Layer(width, heads, is_causal=False) for _ in range(depth)])
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False))

    def forward(self, token, position, *cache):
        """Return the next token's logits, and then each layer's keys and values, which are now longer by one."""
        x, grown = self.embeddings.tokens(token) + self.embeddings.positions(position), []
        for layer, keys, values in zip(self.layers, cache[::2], cache[1::2], strict=True):
            q, k, v = layer.attention.project(layer.norm1(x))
            grown += [torch.cat([keys, k], 2), torch.cat([values, v], 2)]
            x = x + layer.attention.merge(F.scaled_dot_product_attention(q, *grown[-2:]))
            x = x + layer.feed_forward(layer.norm2(x))
        return self.head(x), *grown


def encoder(vocabulary, width, heads, depth):
    """Return a BERT-style encoder that gives a vector for each token."""
    layers = [_PostNormLayer(width, heads, is_causal=False) for _ in range(depth)]
    return nn.Sequential(_Embeddings(vocabulary, width), nn.LayerNorm(width), *layers)


class LstmLanguageModel(nn.Module):
    """An LSTM that gives the next token's logits at each position."""

    def __init__(self, vocabulary, width, depth):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.lstm = nn.LSTM(width, width, depth, batch_first=True)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens):
        """Return logits (batch, length, vocabulary) for tokens (batch, length)."""
        states, _ = self.lstm(self.embedding(tokens))
        return self.head(states)


class MatMul(nn.Module):
    """The product of two inputs, so that neither can be packed ahead of time."""

    def forward(self, a, b):
        """Return `a @ b`."""
        return a @ b
