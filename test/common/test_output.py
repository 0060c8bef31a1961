import errno
import os
import resource
import signal
import subprocess
import sys

import pytest

from simreal_deploy import InputError
from simreal_deploy.common.output import new_file, new_folder, require_new, together, write_new


def test_folders_are_made(tmp_path):
    require_new(tmp_path / "a/b.html")
    write_new(tmp_path / "a/b.html", "é")
    assert (tmp_path / "a/b.html").read_bytes() == "é".encode()


@pytest.mark.parametrize("act", [require_new, lambda path: write_new(path, "new")])
@pytest.mark.parametrize("name", ["old", "link", "old/inside", "old/deep/inside", "x" * 300])
def test_nothing_is_written_over(tmp_path, act, name):
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("nowhere")
    with pytest.raises(InputError, match="give another"):
        act(tmp_path / name)
    assert (tmp_path / "old").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "old"]


def test_a_write_that_fails_halfway_leaves_no_file(tmp_path):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4, usual[1]))
    try:
        with pytest.raises(InputError, match=r"world.yaml: cannot be written .*make room"):
            write_new(tmp_path / "world.yaml", "format: 1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not any(tmp_path.iterdir())


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_permissions_are_those_of_any_new_file(tmp_path):
    with new_folder(tmp_path / "ours") as draft:
        write_new(draft / "file", "")
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual/file").touch()
    for name in ("", "file"):
        ours, usual = ((tmp_path / each / name).stat() for each in ("ours", "usual"))
        assert (ours.st_mode, ours.st_nlink) == (usual.st_mode, usual.st_nlink)


def test_another_program_gets_a_path_with_the_same_suffix(tmp_path):
    with new_file(tmp_path / "walk.mp4") as draft:
        assert draft.suffix == ".mp4"
        draft.write_text("frames")
        assert not (tmp_path / "walk.mp4").exists()
    assert names(tmp_path) == ["walk.mp4"]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept_and_the_whole_group_withdrawn(
    tmp_path, monkeypatch, has_links
):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "as on FAT")

    @together()
    def race():
        write_new(tmp_path / "first", "ours")
        write_new(tmp_path / "second", "ours")
        (tmp_path / "second").write_text("theirs")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(InputError, match="second: exists already"):
        race()
    assert names(tmp_path) == ["second"]
    assert (tmp_path / "second").read_text() == "theirs"
    write_new(tmp_path / "first", "ours")
    assert (tmp_path / "first").read_text() == "ours"


def test_a_folder_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="exists already"), new_folder(tmp_path / "out"):
        write_new(tmp_path / "out/theirs", "")
    assert (names(tmp_path), names(tmp_path / "out")) == (["out"], ["theirs"])


def test_an_empty_folder_is_filled_where_it_is(tmp_path):
    before = tmp_path.stat().st_ino
    with new_folder(tmp_path) as draft:
        write_new(draft / "meshes/a", "")
        write_new(draft / "policy.yaml", "")
    assert (names(tmp_path), tmp_path.stat().st_ino) == (["meshes", "policy.yaml"], before)


WRITER = """
import signal, sys, pathlib
from simreal_deploy.common.output import open_new
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have had these ignored
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with open_new(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_killed_writer_leaves_nothing_once_another_has_written_there(tmp_path, number):
    command = [sys.executable, "-c", WRITER, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_new(tmp_path / "other", "")
        assert len(names(tmp_path)) == 2  # a living writer's draft is left alone
        writer.send_signal(number)
        assert writer.wait() != 0
    assert not (tmp_path / "out").exists()
    assert len(names(tmp_path)) == (2 if number == signal.SIGKILL else 1)
    write_new(tmp_path / "out", "whole")
    assert names(tmp_path) == ["other", "out"]
