"""Starts the programs beside this file under a real `mpiexec`, and is their `main`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import warnings
from pathlib import Path

ROOT = Path(__file__).parents[2]
MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))


def launch(ranks, program, *arguments):
    """Run a program to its end. With `ranks` None there is no `mpiexec`."""
    launcher = [] if ranks is None else [MPIEXEC, "-n", str(ranks)]
    command = [*launcher, sys.executable, "-m", f"tests.distributed.{program}", *map(str, arguments)]
    environment = os.environ | {"MPIEXEC_TIMEOUT": "300"}
    return subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def checks_of(*modules):
    return {name: check for module in modules for name, check in vars(module).items() if name.startswith("check_")}


def run_checks(checks):
    """Run each check on all ranks, and print its name once all have passed it. A failure ends the job."""
    from tenon import distributed as dist

    warnings.simplefilter("error")
    dist.init_process_group()
    for name, check in checks.items():
        check(dist.get_rank(), dist.get_world_size())
        dist.barrier()
        if dist.get_rank() == 0:
            print("passed", name, flush=True)
    dist.destroy_process_group()
