"""`python -m tenon.cli`: the `tenon` command, where its script is not on the path."""

import sys

from tenon.cli import main

if __name__ == "__main__":
    sys.exit(main())
