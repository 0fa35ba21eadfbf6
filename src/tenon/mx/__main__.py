"""`python -m tenon.mx script.py [arguments]` runs a script in which `import mxnet` finds Tenon."""

from __future__ import annotations

import os
import runpy
import sys

from tenon.mx import install

_USAGE = "usage: python -m tenon.mx script.py [arguments]\n       python -m tenon.mx -m module [arguments]"


def main(arguments: list[str]) -> None:
    """Run the script, or the module after `-m`, as Python itself would."""
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return
    if arguments in ([], ["-m"]):
        sys.exit(_USAGE)
    install()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        return
    if not os.path.exists(arguments[0]):
        sys.exit(f"tenon.mx: there is no file {arguments[0]}")
    sys.argv = arguments
    sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
