"""Writes figures and tables. A figure that was not measured is None, and leaves its cell empty."""


def duration(seconds):
    """Return seconds to about three digits, in a unit that suits them."""
    if seconds is None:
        return ""
    if seconds >= 10:
        return f"{seconds:.1f} s"
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def ratio(value):
    """Return a ratio, such as 1.50x."""
    return "" if value is None else f"{value:.2f}x"


def mebibytes(size):
    """Return a number of bytes in MiB."""
    return "" if size is None else f"{size / 2**20:.0f} MiB"


def table(header, rows, text_columns=2):
    """Return a table whose first columns are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width if column < text_columns else ":".rjust(width, "-") for column, width in enumerate(widths)]
    lines = []
    for row in (header, rule, *rows):
        cells = (
            (str.ljust if column < text_columns else str.rjust)(cell, widths[column]) for column, cell in enumerate(row)
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
