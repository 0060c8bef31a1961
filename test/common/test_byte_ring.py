import os

from simreal_deploy.common import byte_ring
from simreal_deploy.common.byte_ring import RingReader, RingWriter


def test_a_piece_is_read_whole_across_the_end_until_it_is_overwritten():
    ring = RingWriter(10)
    reader = RingReader(ring.descriptor)
    places = [ring.write(memoryview(piece)) for piece in (b"abcd", b"efgh", b"ijkl")]
    assert [reader.read(place, 4) for place in places] == [None, b"efgh", b"ijkl"]
    ring.write(memoryview(b"mn"))
    assert reader.read(places[1], 4) == b"efgh"
    ring.write(memoryview(b"o"))
    assert reader.read(places[1], 4) is None


def test_a_piece_that_is_overwritten_during_its_copy_is_lost(monkeypatch):
    ring = RingWriter(6)
    place = ring.write(memoryview(b"abcd"))
    pread = os.pread

    def overtaken(descriptor, length, offset):
        if offset:
            ring.write(memoryview(b"efg"))
        return pread(descriptor, length, offset)

    monkeypatch.setattr(byte_ring.os, "pread", overtaken)
    assert RingReader(ring.descriptor).read(place, 4) is None
