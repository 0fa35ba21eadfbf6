"""The `tenon` command."""

import pytest

import tenon
from tenon.cli import main

GOOD = """\
from __future__ import annotations
from tenon import Tensor, nn
from widths import WIDTH

class Net(nn.Module):
    def __init__(self, c=3):
        super().__init__()
        self.conv = nn.Conv1d(c, WIDTH, 7)

    def forward(self, x: Tensor["batch c n"]) -> Tensor["batch 8"]:
        return self.conv(x).mean(2)

class Sized(nn.Linear):
    def forward(self, x: Tensor["batch 4"]): ...

def helper(x): ...

if __name__ == "__main__":
    raise SystemExit("not under the command")
"""

BAD = """\
from tenon import Tensor

def flip(x: Tensor["n m"]) -> Tensor["m n"]:
    return x

def fine(x: Tensor["n m"], scale: float) -> Tensor["m n"]:
    return x.T * scale
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "widths.py").write_text("WIDTH = 8")

    def run(**files):
        for name, text in files.items():
            if text is not None:
                (tmp_path / f"{name}.py").write_text(text)
        return main(["check", *(f"{name}.py" for name in files)]), capsys.readouterr().out.splitlines()

    return run


def test_conditions_and_skipped_modules_are_notes(run):
    assert run(good=GOOD) == (
        0,
        [
            "good.py:11: note: Net.forward holds if n >= 7",
            "good.py:14: note: Sized.forward is skipped: Sized() needs arguments, and the file has no instance of it",
            "1 proved, 0 failed, 1 skipped",
        ],
    )


def test_an_instance_in_the_file_stands_for_its_class(run):
    assert run(good=GOOD + "model = Sized(4, 4)")[1][-1] == "2 proved, 0 failed, 0 skipped"


def test_an_error_is_printed_as_a_compiler_would(run):
    status, lines = run(bad=BAD, good=GOOD)
    assert (status, lines[-1]) == (1, "2 proved, 1 failed, 1 skipped")
    assert lines[0] == 'bad.py:4: flip: the result is "n m", but is declared "m n": dimension 0 is n, not m'


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (None, "file.py: no such file"),
        ("x = 1\ndef (", "file.py:2: SyntaxError"),
        ("x = 1\n1 / 0", "file.py:2: ZeroDivisionError"),
        ("raise SystemExit(0)", "file.py:1: it exits on import"),
        (BAD.replace("n m", "n, m"), "file.py:3: bad shape 'n, m' at position 1"),
        ("from __future__ import annotations\n" + BAD.replace("n m", "n, m"), "file.py:4: bad shape 'n, m' at"),
    ],
)
def test_a_file_that_cannot_be_read_is_an_error(run, text, start):
    status, lines = run(file=text)
    assert status == 1
    assert lines[0].startswith(start)


@pytest.mark.parametrize(("option", "text"), [("--version", f"tenon {tenon.__version__}"), ("--help", "check")])
def test_help_and_version(option, text, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([option])
    assert text in capsys.readouterr().out
