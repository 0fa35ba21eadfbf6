"""Runs seeds in a child process, so that one that crashes or never ends is reported and the others still run."""

import gc
import multiprocessing
import resource
import signal

_SEEDS_PER_CHILD = 5000
_MOST_CPU_SECONDS = 30
_MOST_BYTES = 6 << 30


def isolated(work, seeds):
    """Yield `(seed, *work(seed))` for each seed, or `(seed, "crash", why)` if that ends the process."""
    context, done = multiprocessing.get_context("fork"), 0
    while batch := seeds[done : done + _SEEDS_PER_CHILD]:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_serve, args=(work, batch, sender), daemon=True)
        child.start()
        sender.close()
        with receiver:
            for seed in batch:
                done += 1
                try:
                    yield seed, *receiver.recv()
                except EOFError:
                    child.join()
                    yield seed, "crash", _cause(child.exitcode)
                    break
        child.join()


def _serve(work, seeds, sender):
    gc.freeze()  # Or every full collection walks all that the libraries imported.
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)  # Its signal ends even a loop in machine code.
        sender.send(work(seed))


def _cause(code):
    if code == -signal.SIGPROF:
        return f"no end after {_MOST_CPU_SECONDS} seconds"
    return f"the process ended with {signal.Signals(-code).name if code < 0 else f'status {code}'}"
