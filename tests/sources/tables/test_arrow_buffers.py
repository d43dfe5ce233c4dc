import struct

import pyarrow as pa

import recordmill
from tests.oracle import singles_of


def test_a_buffer_of_offsets_may_end_in_padding(tmp_path):
    table, sink = pa.table({"word": ["ab", "cde"]}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    content, place = sink.getvalue().to_pybytes(), struct.Struct("<qq")
    assert content.count(place.pack(0, 12)) == 1
    (path := tmp_path / "in.arrow").write_bytes(
        content.replace(place.pack(0, 12), place.pack(0, 13))
    )
    assert pa.ipc.open_stream(path.read_bytes()).read_all() == table

    recordmill.convert(path, tmp_path / "out")
    assert singles_of(tmp_path / "out", "word") == [b"ab", b"cde"]
