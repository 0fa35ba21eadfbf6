"""`python -m tenon.mx script.py [arguments]` runs a script in which `import mxnet` finds Tenon."""

import sys

from tenon.core.aliasing import run_script

if __name__ == "__main__":
    run_script(sys.argv[1:], {"mxnet": "tenon.mx"}, "python -m tenon.mx")
