"""Ordinary models, written with no thought for symbolic sizes."""

import math

import tenon
from tenon import nn
from tenon.nn import functional as F


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))
        self.second = nn.Sequential(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs))
        resizing = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.shortcut = nn.Sequential(*resizing if stride > 1 else ())

    def forward(self, x):
        y = self.second(F.relu(self.first(x), inplace=True))
        y += self.shortcut(x)
        return F.relu(y, inplace=True)


def resnet18():
    layers = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in [(64, 64), (64, 128), (128, 256), (256, 512)]:
        layers += [Residual(inputs, outputs, outputs // inputs), Residual(outputs, outputs, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))


def convolved(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    """`mend` says what is done where an upsampled map is smaller than its skip."""

    def __init__(self, depth=5, mend=None):
        super().__init__()
        widths = [4 << level for level in range(depth)]
        self.mend, self.stem, self.head = mend, convolved(3, 4), nn.Conv2d(4, 2, 1)
        self.down = nn.ModuleList(convolved(width, 2 * width) for width in widths)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[::-1])
        self.merge = nn.ModuleList(convolved(2 * width, width) for width in widths[::-1])

    def forward(self, x):
        x, skips = self.stem(x), []
        for down in self.down:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            x, skip = up(x), skips.pop()
            if self.mend == "pad":
                dy, dx = skip.size(2) - x.size(2), skip.size(3) - x.size(3)
                x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
            elif self.mend == "resize" and x.shape != skip.shape:
                x = F.interpolate(x, size=skip.shape[2:], mode="bilinear")
            x = merge(tenon.cat([skip, x], 1))
        return self.head(x)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(100, 16)
        self.lstm = nn.LSTM(16, 24, num_layers=2, batch_first=True, bidirectional=True, dropout=0.1)
        self.tags = nn.Linear(48, 17)

    def forward(self, words):
        states, _ = self.lstm(self.embed(words))
        return F.log_softmax(self.tags(states), -1)


class Block(nn.Module):
    def __init__(self, width, heads, context):
        super().__init__()
        self.heads, self.norms = heads, nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1))
        self.register_buffer("mask", tenon.ones(context, context).tril())

    def forward(self, x):
        b, n, d = x.shape
        parts = self.qkv(self.norms[0](x)).split(d, dim=2)
        q, k, v = (part.view(b, n, self.heads, d // self.heads).transpose(1, 2) for part in parts)
        scores = (q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))).masked_fill(self.mask[:n, :n] == 0, -math.inf)
        x = x + self.out((scores.softmax(-1) @ v).transpose(1, 2).contiguous().view(b, n, d))
        return x + self.mlp(self.norms[1](x))


class GPT(nn.Module):
    def __init__(self, layers=12, width=768, heads=12, words=50257, context=1024):
        super().__init__()
        self.context, self.words, self.places = context, nn.Embedding(words, width), nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads, context) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, words, bias=False)

    def forward(self, tokens):
        _, n = tokens.shape
        assert n <= self.context, f"{n} tokens are too many"
        x = self.words(tokens) + self.places(tenon.arange(n, device=tokens.device))
        return self.head(self.norm(self.blocks(x)))
