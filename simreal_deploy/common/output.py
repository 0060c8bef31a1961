"""Outputs that appear whole or not at all, and never in place of anything.

An output is written in a hidden folder beside its place, flushed to the disk, and only then given
its name. The writer holds a lock in that folder, so that the next output there can tell what a
killed process left from what a living one is still writing.
"""

import contextlib
import errno
import fcntl
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

from simreal_deploy.common.errors import InputError

_PREFIX = ".simreal-"
_SUFFIX = ".partial"
_EXISTS = "exists already; remove it, or give another name"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class OutputError(InputError):
    """An output cannot be written where it was asked for."""


class _Batch(NamedTuple):
    moves: list[tuple[Path, Path]]
    """Each finished draft, and its place."""
    cleanup: contextlib.ExitStack


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


def require_new(path: Path, *, folder: bool = False) -> None:
    """Refuse now what would be refused after the work is done. A folder may exist, if empty."""
    with writing(path):
        if folder and path.is_dir():
            _remove_leftovers(path)
            if any(path.iterdir()):
                raise FileExistsError
            parent = path
        else:
            with contextlib.suppress(FileNotFoundError):
                path.lstat()
                raise FileExistsError
            parent = _nearest(path)
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise OutputError(f"{parent} is no folder that can be written to; give another", file=path)


def write_new(path: Path, text: str | bytes) -> None:
    with open_new(path) as file:
        file.write(text.encode(errors="replace") if isinstance(text, str) else text)


@contextlib.contextmanager
def open_new(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which becomes `path` if the block ends without an exception."""
    with new_file(path, suffix="") as draft, draft.open("xb") as file:
        yield file


@contextlib.contextmanager
def new_file(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """A free path for a library or another program to write, by default with the same suffix.

    The file there becomes `path` if the block ends without an exception. Others beside it vanish.
    """
    require_new(path)
    with _drafting(path, _nearest(path)) as (drafts, moves):
        draft = drafts / f"unfinished{path.suffix if suffix is None else suffix}"
        yield draft
        _flush(draft)
        moves.append((draft, path))


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """An empty folder of the same name, which becomes `path` if the block has no exception."""
    require_new(path, folder=True)
    # An empty folder is filled and not replaced: it may be a mount point, or a shell's own.
    exists = path.is_dir()
    with _drafting(path, path if exists else _nearest(path)) as (drafts, moves):
        draft = drafts / path.resolve().name
        draft.mkdir()
        yield draft
        for each in (*draft.rglob("*"), draft):
            _flush(each)
        if exists:
            # A YAML file is what makes a folder a bundle or a bag, so it comes last.
            entries = sorted(draft.iterdir(), key=lambda each: each.suffix == ".yaml")
            moves += [(each, path / each.name) for each in entries]
        else:
            moves.append((draft, path))


@contextlib.contextmanager
def together() -> Iterator[None]:
    """The outputs written in the block all appear at its end, in their order, or none does."""
    with _joined():
        yield


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError into the one message about `path`."""
    try:
        yield
    except FileExistsError:
        raise OutputError(_EXISTS, file=path) from None
    except OSError as error:
        remedy = "make room, or use another disk" if error.errno in NO_ROOM else "give another name"
        problem = f"cannot be written ({error.strerror or error}); {remedy}"
        raise OutputError(problem, file=path) from None


@contextlib.contextmanager
def _joined() -> Iterator[_Batch]:
    """The batch that is open, or else a new one, which is published at the end of the block."""
    if batch := _batch.get():
        yield batch
        return
    with _unwinding_at_signals(), contextlib.ExitStack() as cleanup:
        batch = _Batch([], cleanup)
        cleanup.callback(_batch.reset, _batch.set(batch))
        yield batch
        _publish(batch.moves)


@contextlib.contextmanager
def _drafting(path: Path, parent: Path) -> Iterator[tuple[Path, list[tuple[Path, Path]]]]:
    """A hidden folder in `parent` that lasts as long as the batch, and the batch's moves."""
    with _joined() as batch, writing(path):
        _remove_leftovers(parent)
        stage = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent.absolute()))
        batch.cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
        lock = batch.cleanup.enter_context((stage / "lock").open("xb"))
        with contextlib.suppress(OSError):  # where nothing can be locked, nothing is removed either
            fcntl.flock(lock, fcntl.LOCK_EX)
        (stage / "drafts").mkdir()
        # What the block itself writes, as into a draft folder, is part of this output.
        outer = _batch.set(None)
        try:
            yield stage / "drafts", batch.moves
        except InputError as error:
            if stage in Path(str(error.file)).parents:
                error.file = path
            raise
        finally:
            _batch.reset(outer)


def _publish(moves: list[tuple[Path, Path]]) -> None:
    with contextlib.ExitStack() as undo:
        for draft, path in moves:
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                _move(draft, path)
            undo.callback(path.replace, draft.with_name(f"{draft.name}.withdrawn"))
        undo.pop_all()


def _move(draft: Path, path: Path) -> None:
    """A rename that fails where something has taken the name meanwhile."""
    if draft.is_dir():
        try:
            draft.rename(path)  # this replaces nothing but an empty folder
        except OSError:
            require_new(path)
            raise
        return
    try:
        os.link(draft, path, follow_symlinks=False)
    except OSError:  # FAT, as on a memory stick, has no hard links
        path.touch(exist_ok=False)
        draft.replace(path)


def _flush(path: Path) -> None:
    """Some file systems report a full disk only now, and a power cut must not leave a stump."""
    if not path.is_symlink():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _nearest(path: Path) -> Path:
    return next(each for each in path.absolute().parents if os.path.lexists(each))


def _remove_leftovers(folder: Path) -> None:
    """Those of processes that were killed. `drafts` is made only once the lock is held."""
    for drafts in list(folder.glob(f"{_PREFIX}*{_SUFFIX}/drafts")):
        with contextlib.suppress(OSError), (drafts.parent / "lock").open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(drafts.parent)


@contextlib.contextmanager
def _unwinding_at_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP clean up as Ctrl-C does, unless the program has its own use for them."""

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:
                    restore.callback(signal.signal, number, signal.signal(number, leave))
        yield
