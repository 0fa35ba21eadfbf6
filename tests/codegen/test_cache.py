"""The object cache saves compilations, and nothing that happens to it changes a result."""

import ctypes
import os
import stat
import subprocess
import sys

import pytest

from tenon.codegen import cache, jit
from tenon.codegen.language import Kernel
from tenon.codegen.target import current_target, runnable_targets


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load_and_call(target=None):
    """Check a small kernel, in a library that has loaded nothing yet."""
    library = jit.Library(target or current_target())
    k = Kernel(library.target, 1)
    k.finish(k.parameters[0] * 7)
    (address,) = library.load([k.source()])
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(6) == 42


def test_a_second_process_compiles_nothing(folder, run_python):
    script = """
        x = tenon.ones(300, 300)
        print((x @ x).sum().item(), tenon.compile(lambda x: (x @ x).softmax(1).argmax())(x).item())
    """
    assert run_python(script) == run_python("        tenon.codegen.jit._optimised = None" + script) != ""


def test_a_stored_kernel_is_not_compiled_again(folder, compilations):
    load_and_call()
    load_and_call()
    assert len(compilations) == 1


DAMAGE = {
    "a flipped bit in the code": lambda entry: entry[:100] + bytes([entry[100] ^ 4]) + entry[101:],
    "a flipped bit in the digest": lambda entry: bytes([entry[0] ^ 1]) + entry[1:],
    "truncated": lambda entry: entry[:-1],
    "empty": lambda entry: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_again_and_replaced(damage, folder, compilations):
    load_and_call()
    (path,) = folder.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    load_and_call()
    load_and_call()
    assert len(compilations) == 2


def test_an_entry_under_another_name_is_a_miss(folder):
    cache.write("one", b"code")
    assert cache.read("one") == b"code"
    (folder / "one.o").rename(folder / "two.o")
    assert cache.read("two") is None


def test_a_file_in_place_of_the_directory_costs_only_time(folder, compilations):
    folder.write_text("not a directory")
    load_and_call()
    load_and_call()
    assert len(compilations) == 2


def test_a_failed_write_leaves_nothing_behind(folder):
    folder.mkdir(mode=0o700)
    (folder / "key.o").mkdir()
    cache.write("key", b"code")
    assert cache.read("key") is None
    assert [path.name for path in folder.iterdir()] == ["key.o"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes to any directory")
def test_a_read_only_directory_costs_only_time(folder):
    folder.mkdir(mode=0o500)
    load_and_call()
    assert not list(folder.iterdir())


def test_each_target_has_its_own_entry(folder):
    for target in runnable_targets():
        load_and_call(target)
    assert len(list(folder.iterdir())) == len(runnable_targets())


def test_a_cache_from_a_wider_cpu_lends_none_of_its_code(folder, compilations):
    *wider, narrowest = [current_target(), *runnable_targets()]
    for target in set(wider) - {narrowest}:
        load_and_call(target)
    compilations.clear()
    load_and_call(narrowest)
    assert len(compilations) == 1


def test_a_pipe_in_place_of_an_entry_is_not_waited_for(folder):
    folder.mkdir(mode=0o700)
    os.mkfifo(folder / "key.o", 0o600)
    assert cache.read("key") is None


def test_a_full_disk_costs_only_time(folder, run_python):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(tenon.compile(lambda x: x + 1)(tenon.ones(3)).sum().item())
    """
    assert run_python(script, PYTHONDONTWRITEBYTECODE="1") == "6.0"
    assert not list(folder.iterdir())


def test_eight_processes_fill_one_empty_cache(folder):
    script = """if True:
        import os, tenon
        for _ in range(3):
            os.fork()
        os.write(1, b"%d " % tenon.compile(lambda x: (x @ x).sum())(tenon.ones(20, 20)).item())
    """
    done = subprocess.run([sys.executable, "-Wignore", "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["8000"] * 8, "")
    assert {path.suffix for path in folder.iterdir()} == {".o"}
    assert all(cache.read(path.stem) for path in folder.iterdir())


def test_the_cache_is_private_under_any_umask(folder):
    umask = os.umask(0)
    try:
        cache.write("key", b"code")
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "key.o")] == [0o700, 0o600]


@pytest.mark.parametrize("permission", [stat.S_IWGRP, stat.S_IWOTH])
@pytest.mark.parametrize("name", ["", "key.o"], ids=["folder", "entry"])
def test_what_others_can_write_is_not_loaded(folder, name, permission):
    cache.write("key", b"code")
    (folder / name).chmod(0o700 | permission)
    assert cache.read("key") is None


def test_the_folder_of_another_user_is_left_alone_with_one_warning(folder, monkeypatch):
    cache.write("key", b"code")
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.read("key") is None
    with pytest.warns(RuntimeWarning, match="another user owns it"):
        load_and_call()
    load_and_call()
    assert [path.name for path in folder.iterdir()] == ["key.o"]
