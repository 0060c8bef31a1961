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
