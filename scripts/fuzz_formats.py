"""Fuzzes the parsers in `tests/fuzz/parsers.py` with atheris, each in a process of its own.

    python -m scripts.fuzz_formats [SECONDS [PARSER ...]]

A crash, a hang, a large allocation or an unexpected exception is a finding. The input is kept under `build/fuzz`, with
the corpus, which the next run starts from. `--replay PARSER FILE` runs one input again.
"""

from __future__ import annotations

import argparse
import gc
import re
import subprocess
import sys
import warnings
from pathlib import Path
from types import FunctionType
from typing import Any

_WORK = Path("build/fuzz")
_WATCHED = ("tenon.formats", "tenon.mx.symbol.serialization", "tenon.mx.optimizer.updater", "tenon.mx.registry")
_WORDS = [
    *(b"null", b"true", b"-1", b"1e999", b"NaN", b"18446744073709551616", b"[]", b"{}", b'""', rb'"\ud800"', rb'"\n"'),
    *(b"\xff\xff\xff\x7f", b"\xff" * 8, b"\x8a\x08" + b"\xff" * 7 + b"\x7f", b"h\x00", b"q\x00", b")R", b"tR", b"}b"),
]


def main() -> int:
    """Run what the command line asks for, and return 1 if anything was found."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=int, default=300, help="for each parser (default: 300)")
    parser.add_argument("parsers", nargs="*", metavar="PARSER", help="default: all")
    parser.add_argument("--replay", nargs=2, metavar=("PARSER", "FILE"))
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    from tests.fuzz.parsers import PARSERS, attempt

    if unknown := set(options.parsers) - PARSERS.keys():
        parser.error(f"there is no parser {unknown.pop()!r}, only {', '.join(PARSERS)}")
    if options.replay:
        attempt(options.replay[0], Path(options.replay[1]).read_bytes())
    elif options.worker:
        _fuzz(options.worker, options.seconds)
    else:
        return int(not all([_supervise(name, options.seconds) for name in options.parsers or PARSERS]))  # noqa: C419
    return 0


def _supervise(name: str, seconds: int) -> bool:
    command = [sys.executable, "-m", __spec__.name, str(seconds), "--worker", name]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stdout)
    if result.returncode == 0 and done:
        print(f"{name:18} clean: {int(done[1]):,} inputs, {done[2]} edges", flush=True)
        return True
    lines = [line[:200] for line in result.stdout.splitlines() if not line.startswith(("#", "INFO"))]
    print(f"{name:18} FAILED", *lines[-30:], sep="\n    ", flush=True)
    return False


def _fuzz(name: str, seconds: int) -> None:
    import atheris

    from tenon.formats.allowed import ALLOWED
    from tests.fuzz.parsers import PARSERS, attempt

    (corpus := _WORK / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(PARSERS[name].seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        PARSERS[name].parse(seed)  # This also imports what the parser needs, so that it is instrumented.
    _instrument(atheris)
    names = [b"c%b\n%b\n" % tuple(each.encode().rsplit(b".", 1)) for each in ALLOWED if "Storage" not in each]
    words = _WORDS + names * name.startswith(("torch", "libtorch"))
    (dictionary := _WORK / f"{name}.dict").write_text(
        "".join('"\\x' + word.hex(" ").replace(" ", "\\x") + '"\n' for word in words)
    )
    warnings.simplefilter("error")
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-max_len=8192"]
    flags = [*limits, f"-dict={dictionary}", f"-artifact_prefix={_WORK}/{name}-"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], lambda content: attempt(name, content))
    atheris.Fuzz()


def _instrument(atheris: Any) -> None:
    """Have the watched modules' functions report their branches. Importing them anew would make each class twice."""
    for function in [each for each in gc.get_objects() if type(each) is FunctionType]:
        if str(function.__globals__.get("__name__")).startswith(_WATCHED):
            atheris.instrument_func(function)


if __name__ == "__main__":
    sys.exit(main())
