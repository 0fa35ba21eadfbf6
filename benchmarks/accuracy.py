"""The suite that compares rounding errors: Tenon's and eager PyTorch's, against PyTorch in float64."""

import numpy as np

from benchmarks import markdown
from benchmarks.contenders import hero


def errors(race, names, options):
    """Return a table of Tenon's error over PyTorch's, with Winograd's convolution and without."""
    rows, ours = [], hero(options.contenders) or "tenon"
    with race.anew(TENON_WINOGRAD="1") as winograd, race.anew(TENON_WINOGRAD="0") as direct:
        for name in names:
            exact = race.ask("torch", "outcome", name, True)
            theirs = _error(race.ask("torch", "outcome", name), exact)
            ratios = (_error(each.ask(ours, "outcome", name), exact) / theirs for each in (winograd, direct))
            rows.append([name, f"{theirs:.1e}", *map(markdown.ratio, ratios)])
    header = ["Workload", "PyTorch's error", "Tenon's over it", "With TENON_WINOGRAD=0"]
    table = markdown.table(header, rows, text_columns=1)
    return f"Relative L2 error against float64, of the output or of a training step's gradients.\n\n{table}"


def _error(result, exact):
    return np.linalg.norm(result - exact) / np.linalg.norm(exact)
