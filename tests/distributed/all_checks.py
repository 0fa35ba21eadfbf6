"""Runs every check, or those whose names match the argument. Starting ranks is slow, so one job does them all."""

import re
import sys

from tests.distributed import collective_checks, mxnet_checks, resuming_checks, training_checks
from tests.distributed.launching import checks_of, run_checks

CHECKS = checks_of(collective_checks, training_checks, resuming_checks, mxnet_checks)

if __name__ == "__main__":
    run_checks({name: check for name, check in CHECKS.items() if re.search("".join(sys.argv[1:]), name)})
