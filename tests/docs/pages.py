"""Reads the examples of a page of the manual, and runs them in order in the current folder.

`docs/contributing.md` says how a page marks its examples and their output.
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import warnings
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCES = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
_COMMANDS = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    output: str | None
    line: int

    @property
    def file(self):
        """The file that a first line such as `# model.py` names."""
        named = re.match(r"# ([\w/]+\.py)\n", self.code)
        return named and Path(named[1])

    @property
    def needs_torch(self):
        return not self.file and "import torch\n" in self.code


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found["language"], found["code"], found["output"], text.count("\n", 0, found.start("code")) + 1)
        for found in _FENCES.finditer(text)
    ]


def follow(page, folder, *options):
    """Run a page in a process of its own, as its reader would, and fail with whatever goes wrong."""
    paths = [str(folder / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),  # In a copy of the repository, its own source comes first.
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
    }
    command = [sys.executable, "-P", __file__, page, *options]
    done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def run_page(page, with_torch):
    """Run either the examples that import PyTorch, or all the others."""
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.needs_torch != with_torch:
            continue
        place = f"{page}:{block.line}"
        if block.language == "python" and block.file:
            with block.file.open("a", encoding="utf-8") as file:
                file.write("\n\n" * bool(file.tell()) + block.code)
        elif block.language == "python":
            _compare(place, block.output or "", _run_python(page, block, namespace))
        elif block.language == "console":
            for command, output in _COMMANDS.findall(block.code):
                _compare(f"{place}: {command}", output, _run_command(shlex.split(command, comments=True), output))


def _run_python(page, block, namespace):
    code = compile("\n" * (block.line - 1) + block.code, page, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, namespace)
        except Exception as error:
            if f"{type(error).__name__}: " not in (block.output or ""):
                raise
            print(f"{type(error).__name__}: {error}")
    return printed.getvalue()


def _run_command(words, shown):
    if words[0] == "tenon":  # In this process, which saves an import for each command.
        from tenon.cli import main

        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
            status = main(words[1:])
        output = printed.getvalue()
    else:
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        status, output = done.returncode, done.stdout
    is_failure_shown = re.search(r"^tenon \w+: | [1-9]\d* failed", shown, re.MULTILINE)
    assert bool(status) == bool(is_failure_shown), f"{shlex.join(words)} ended with status {status}:\n{output}"
    return output


def _compare(place, shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"{place} shows\n{shown}but printed\n{printed}"


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)  # See pyproject.toml.
    run_page(Path(sys.argv[1]), with_torch="--torch" in sys.argv)
