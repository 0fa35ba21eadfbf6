import os
import subprocess
import sys
import textwrap

import pytest

from tenon.codegen import jit


@pytest.fixture
def run_python():
    """Return a function that runs a script in a new process, with more environment, and returns what it printed."""

    def run(script, **environment):
        command = [sys.executable, "-c", "import tenon\n" + textwrap.dedent(script)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


@pytest.fixture
def compilations(monkeypatch):
    """Return a list that receives each source that LLVM compiles from here on."""
    sources, optimised = [], jit._optimised
    monkeypatch.setattr(jit, "_optimised", lambda source, target: sources.append(source) or optimised(source, target))
    return sources
