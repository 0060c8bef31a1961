import io

from mcap.reader import NonSeekingReader, SeekingReader

from simreal_deploy.recording import mcap_writer
from simreal_deploy.recording.mcap_writer import McapWriter


def test_the_library_reads_it_by_its_index_and_from_the_start(monkeypatch):
    monkeypatch.setattr(mcap_writer, "CHUNK_BYTES", 200)
    file = io.BytesIO()
    writer = McapWriter(file, "ros2", "ours")
    schema = writer.add_schema("Text", "ros2msg", b"string data")
    channels = [writer.add_channel(topic, "cdr", schema, {}) for topic in ("/a", "/b", "/unused")]
    sent = [(channels[n % 2], n, 100 + n * 7 % 20, 50 + n, bytes([n]) * n) for n in range(20)]
    for message in sent:
        writer.add_message(*message)
    writer.add_metadata("about", {"key": "value"})
    writer.finish()
    for kind in (SeekingReader, NonSeekingReader):
        reader = kind(io.BytesIO(file.getvalue()), validate_crcs=True)
        found = [
            (each.channel_id, each.sequence, each.log_time, each.publish_time, each.data)
            for _, _, each in reader.iter_messages()
        ]
        assert found == sorted(sent, key=lambda each: each[2])
    reader = SeekingReader(io.BytesIO(file.getvalue()))
    statistics = reader.get_summary().statistics
    assert statistics.chunk_count > 2
    assert statistics.channel_message_counts == {1: 10, 2: 10}
    assert (statistics.message_start_time, statistics.message_end_time) == (100, 119)
    assert [each.metadata for each in reader.iter_metadata()] == [{"key": "value"}]
    assert len(list(reader.iter_messages(["/b"], starting_at=110))) == 5
