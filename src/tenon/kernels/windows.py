"""The windows of a channels-last image, as a strided view of it."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.algebra.varying import larger
from tenon.kernels.buffer import Buffer
from tenon.kernels.lines import Slides

Margins = tuple[tuple[int, int], ...]


def margins_of(image: Buffer, slides: Slides, outputs: Sequence[int]) -> Margins:
    """Return the padding that so many windows need. No less goes after than before, so odd and even sizes are alike."""
    axes = zip(slides, image.shape[1:-1], outputs, strict=True)
    needed = (slide.margins(size, count) for slide, size, count in axes)
    return tuple((before, larger(before, after)) for before, after in needed)


def windows_of(padded: Buffer, slides: Slides, margins: Margins, outputs: Sequence[int]) -> Buffer:
    """Return the view `(batch, *outputs, *taps, channels)` of an image that has its `margins`."""
    sample, *steps, channel = padded.strides
    axes = list(zip(steps, slides, strict=True))
    return padded.restride(
        (padded.shape[0], *outputs, *(slide.taps for slide in slides), padded.shape[-1]),
        (sample, *(step * s.stride for step, s in axes), *(step * s.gap for step, s in axes), channel),
        skip=sum(step * (s.origin + before) for (step, s), (before, _) in zip(axes, margins, strict=True)),
    )


def by_group(x: Buffer, groups: int) -> Buffer:
    """Return `(..., channels)` as `(groups, ..., channels)`."""
    last = len(x.shape) - 1
    return x.split(last, groups).permute((last, *range(last), last + 1))
