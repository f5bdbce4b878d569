import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from dab_env import SettingError
from dab_env._internal.escaping import shell_command
from dab_env._internal.files import atomic_file, check_writable, write_atomically


def test_writing_makes_folders_and_leaves_only_the_file(tmp_path):
    path = tmp_path / "new" / "file"
    write_atomically(path, "Zoë\n")
    assert path.read_bytes() == "Zoë\n".encode()
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError) as raised, atomic_file(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(path))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions, and Wine no links")
def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_writable(pipe, overwrite=False)
    write_atomically(pipe, "text")
    assert os.read(reader, 10) == b"text"
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        (".", "is a folder"),
        ("file", "already exists"),
        ("file/below", "cannot write"),
        ("n" * 300, "cannot write"),
    ],
    ids=lambda value: value[:12],
)
def test_a_path_is_checked_without_changing_anything(tmp_path, name, complaint):
    (tmp_path / "file").touch()
    check_writable(tmp_path / "file")
    check_writable(tmp_path / "new" / "file")
    with pytest.raises(SettingError, match=complaint):
        check_writable(tmp_path / name, overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_redirected_standard_stream_keeps_its_other_output(capfd, stream):
    print("before", file=getattr(sys, stream))
    write_atomically(f"/dev/{stream}", "middle\n")
    print("after", file=getattr(sys, stream))
    assert "".join(capfd.readouterr()) == "before\nmiddle\nafter\n"


def test_a_replacement_waits_for_a_reader_that_blocks_it_as_on_windows(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 2, os.replace

    def replace_when_free(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_when_free)
    monkeypatch.setattr("dab_env._internal.files._PAUSES", (0, 0))
    write_atomically(tmp_path / "saved", "new")
    refusals += [PermissionError(13, "in use")] * 3
    with pytest.raises(PermissionError):
        write_atomically(tmp_path / "saved", "newer")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("posix", r"dab 'C:\runs\a' 'my run\' 'a&b,c' ''"),
        ("nt", r'dab C:\runs\a "my run\\" "a&b,c" ""'),
    ],
)
def test_a_command_is_quoted_for_the_systems_shell(system, expected, monkeypatch):
    monkeypatch.setattr("dab_env._internal.escaping.os", SimpleNamespace(name=system))
    assert shell_command(["dab", r"C:\runs\a", "my run\\", "a&b,c", ""]) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has unnamed files")
def test_a_kill_in_the_middle_of_a_write_leaves_no_draft(tmp_path):
    code = "import os; from dab_env._internal.files import write_atomically as write\n"
    code += "os.fsync = lambda _: os.kill(os.getpid(), 9); write('file', 'text')"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert list(tmp_path.iterdir()) == []
