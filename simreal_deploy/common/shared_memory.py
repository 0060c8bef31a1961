"""Memory that two of our processes share. It has no name: its descriptor goes over a `Link`."""

import mmap
import os


def create(size: int) -> tuple[mmap.mmap, int]:
    """Zeroed memory of so many bytes, and its descriptor, which the caller closes."""
    descriptor = os.memfd_create("simreal")
    os.ftruncate(descriptor, size)
    return mmap.mmap(descriptor, size), descriptor


def attach(descriptor: int) -> mmap.mmap:
    """Another process's memory, read-only. The descriptor is closed."""
    try:
        return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    finally:
        os.close(descriptor)
