"""Runs the distributed checks across two network namespaces, which only TCP over a veth pair joins.

    python -m scripts.two_hosts [RANKS_PER_HOST]

It needs Linux, root, iproute2 and MPICH's `mpiexec`. The namespaces have no link to any other network, and are removed
afterwards.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.distributed.launching import MPIEXEC, ROOT

HOSTS = ("192.0.2.1", "192.0.2.2")  # Set aside for examples, so they are nobody's.
PREFIX = f"tenon-{os.getpid()}-"
LINK = "wire0"
LEAST_BYTES = 1_000_000
"""One check reduces more than this. If less crosses the link, the ranks have found another way to each other."""

# What `mpiexec` calls in place of ssh: with options, a host and a command.
REMOTE_SHELL = f"""#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "{PREFIX}$host" sh -c "$*"
"""


def ip(*arguments):
    """Run a command of iproute2, and return its output."""
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"ip {' '.join(arguments)} failed: {done.stderr.strip()}")
    return done.stdout


@contextlib.contextmanager
def two_hosts():
    """Give the names of two new namespaces that are linked to each other."""
    first, second = names = [PREFIX + host for host in HOSTS]
    with contextlib.ExitStack() as stack:
        for name in names:
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
        ip("-n", first, "link", "add", LINK, "type", "veth", "peer", "name", LINK, "netns", second)
        for name, host in zip(names, HOSTS, strict=True):
            ip("-n", name, "address", "add", f"{host}/24", "dev", LINK)
            for link in ("lo", LINK):
                ip("-n", name, "link", "set", link, "up")
        yield names


def main(ranks_per_host="2"):
    """Run the job, and fail unless it passes and its messages crossed the link."""
    with two_hosts() as (first, _), tempfile.TemporaryDirectory() as folder:
        shell = Path(folder, "remote-shell")
        shell.write_text(REMOTE_SHELL)
        shell.chmod(0o700)
        launcher = [MPIEXEC, "-launcher", "ssh", "-launcher-exec", shell, "-iface", LINK, "-hosts", ",".join(HOSTS)]
        counts = ["-ppn", ranks_per_host, "-n", str(len(HOSTS) * int(ranks_per_host))]
        program = [sys.executable, "-m", "tests.distributed.all_checks"]
        # The namespaces share memory, which UCX would otherwise notice.
        environment = os.environ | {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": LINK, "MPIEXEC_TIMEOUT": "600"}
        command = ["ip", "netns", "exec", first, *launcher, *counts, *program]
        status = subprocess.call(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL)
        counters = json.loads(ip("-n", first, "-json", "-statistics", "link", "show", LINK))[0]["stats64"]
    sent, received = counters["tx"]["bytes"], counters["rx"]["bytes"]
    print(f"{HOSTS[0]} sent {sent:,} bytes to {HOSTS[1]} over TCP, and received {received:,}")
    sys.exit(status or (0 if min(sent, received) >= LEAST_BYTES else "the messages did not cross the link"))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the namespaces are removed then too.
    main(*sys.argv[1:])
