"""Draws the speed-ups over the best peer as a bar chart in SVG."""

from html import escape

from benchmarks.contenders import CONTENDERS
from benchmarks.report import best_peer

_WIDTH, _LEFT, _LONGEST, _TOP, _ROW = 640, 160, 320, 40, 20


def bar_chart(times):
    """Return a chart with a bar for each workload that Tenon and a peer have both run, and a line where they tie."""
    bars = [(workload.name, *best_peer(seconds)) for workload, seconds in times if best_peer(seconds)[1]]
    scale = _LONGEST / max([1, *(ratio for *_, ratio in bars)])
    bottom, tie = _TOP + _ROW * len(bars), _LEFT + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{_WIDTH}" height="{bottom + 30}" fill="white"/>',
        _text(_LEFT, 22, "Tenon's speed over that of the fastest peer"),
    ]
    for row, (name, peer, ratio) in enumerate(bars):
        y, colour = _TOP + _ROW * row, "#3b6ea5" if ratio >= 1 else "#c8553d"
        parts += [
            _text(_LEFT - 8, y + 14, name, "end"),
            f'<rect x="{_LEFT}" y="{y + 3}" width="{ratio * scale:.1f}" height="14" fill="{colour}"/>',
            _text(_LEFT + max(ratio, 1) * scale + 6, y + 14, f"{ratio:.2f}x {CONTENDERS[peer].title}"),
        ]
    parts.append(f'<line x1="{tie:.1f}" y1="{_TOP}" x2="{tie:.1f}" y2="{bottom + 4}" stroke="black"/>')
    return "\n".join([*parts, _text(tie, bottom + 18, "1x", "middle"), "</svg>\n"])


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
