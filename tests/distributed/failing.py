"""A job whose rank 1 fails in the way that the argument names, while rank 0 waits for it."""

import os
import re
import signal
import sys
from pathlib import Path

import tenon
from tenon import distributed as dist

if __name__ == "__main__":
    if sys.argv[1] == "raises early" and os.environ["PMI_RANK"] == "1":
        raise FileNotFoundError("no data on this host")
    dist.init_process_group()
    print("mapped", *set(re.findall(r"/dev/shm/\S+", Path("/proc/self/maps").read_text())), flush=True)
    dist.barrier()
    try:
        if dist.get_rank() == 0:
            dist.all_reduce(tenon.ones(3))
        elif sys.argv[1] == "raises":
            raise KeyError("no such sample")
        elif sys.argv[1] == "exits":
            sys.exit("out of patience")
        else:
            os.kill(os.getpid(), signal.SIGKILL)
    finally:
        dist.destroy_process_group()
