import os
import uuid

from simreal_deploy.common import shared_memory
from simreal_deploy.common.link import Link


def test_a_reader_that_hangs_costs_only_droppable_messages():
    ours, theirs = Link.ends()
    sender = Link(ours, backlog=5)
    reader = Link(theirs)
    for number in range(5000):
        sender.send((number, bytes(1000)), droppable=True)
    sender.send("mode")
    received = []
    while (message := reader.receive()) is not None:
        received.append(message)
        sender.flush()
    assert sender.dropped > 0
    assert [message[0] for message in received[:-1]] == list(range(5000 - sender.dropped))
    assert received[-1] == "mode"


def test_last_words_are_read_before_the_link_counts_as_closed():
    ours, theirs = Link.ends()
    leaver = Link(ours)
    stayer = Link(theirs)
    stayer.send("unread")
    leaver.send("farewell")
    leaver.close()
    assert (stayer.receive(), stayer.closed) == ("farewell", False)
    assert (stayer.receive(), stayer.closed) == (None, True)


def test_only_this_users_processes_may_connect_or_be_connected_to(monkeypatch):
    address = f"\0simreal/test/{uuid.uuid4()}"
    assert Link.connect(address) is None
    with Link.listen(address) as listener:
        ours = Link.connect(address)
        Link.accept(listener).send("hello")
        assert ours.receive() == "hello"
        other = os.geteuid() + 1
        monkeypatch.setattr(os, "geteuid", lambda: other)
        assert Link.connect(address) is None
        assert Link.accept(listener) is None


def test_shared_memory_goes_along_with_a_message():
    sender, reader = map(Link, Link.ends())
    memory, descriptor = shared_memory.create(4)
    sender.send("here", descriptor=descriptor)
    os.close(descriptor)
    assert reader.receive() == "here"
    seen = shared_memory.attach(reader.descriptor)
    memory[:] = b"late"
    assert seen[:] == b"late"
