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
            outcomes = [race.ask("torch", "outcome", name), *(x.ask(ours, "outcome", name) for x in (winograd, direct))]
            for part in exact:
                theirs, *our_errors = (_error(outcome[part], exact[part]) for outcome in outcomes)
                rows.append([name, part, f"{theirs:.1e}", *(markdown.ratio(error / theirs) for error in our_errors)])
    header = ["Workload", "Result", "PyTorch's error", "Tenon's over it", "With TENON_WINOGRAD=0"]
    return (
        "Relative L2 error against float64. In either library, one input of a ReLU that rounds to the other side of "
        "zero can outweigh all other errors in the gradients before it. The last layer's are safe from that."
        f"\n\n{markdown.table(header, rows)}"
    )


def _error(result, exact):
    return np.linalg.norm(result - exact) / np.linalg.norm(exact)
