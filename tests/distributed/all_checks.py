"""Runs every check, or those whose names hold the first argument. A waiting rank is busy, so one job does them all."""

import sys

from tests.distributed import collective_checks, mxnet_checks, resuming_checks, training_checks
from tests.distributed.launching import checks_of, run_checks

CHECKS = checks_of(collective_checks, training_checks, resuming_checks, mxnet_checks)

if __name__ == "__main__":
    run_checks({name: check for name, check in CHECKS.items() if "".join(sys.argv[1:]) in name})
