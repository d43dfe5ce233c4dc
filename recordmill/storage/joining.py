"""Writing a file of which parts are files already. An object store joins those by itself."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import Checksum
from recordmill.storage import files
from recordmill.storage.checksums import Summer, chunks_of, write_file
from recordmill.storage.protocol import FileInfo

POLYNOMIAL, ONE = 0x82F63B78, 1 << 31  # of CRC-32C, whose lowest power is the highest bit


class Stored(NamedTuple):
    """A whole file, beside the one that is being written."""

    path: str
    checksum: Checksum


def write_joined(path: str, parts: Iterable[Any], sync: bool = False) -> Checksum:
    """`parts` are buffers of bytes, and `Stored` files."""
    if files.is_local(path):
        return write_file(path, read_through(parts), sync)
    from recordmill.storage.store_joins import join

    summer = Summer()

    def counted(part: Any) -> Any:
        if not isinstance(part, Stored):
            return memoryview(summer.add(part))
        add_known(summer, part.checksum)
        return FileInfo(part.path, part.checksum.bytes, 0)

    if join(path, map(counted, parts)) not in (None, summer.checksum):
        raise DataError(f"what was staged for {path} changed while the job was running. Run again.")
    return summer.checksum


def read_through(parts: Iterable[Any]) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, Stored):
            with files.open_file(part.path) as file:
                yield from chunks_of(file)
        else:
            yield part


def add_known(summer: Summer, checksum: Checksum) -> None:
    summer.crc = shifted(summer.crc, checksum.bytes) ^ int(checksum.crc32c, 16)
    summer.size += checksum.bytes


def shifted(crc: int, size: int) -> int:
    """What a CRC adds to that of `size` further bytes: its product with x to the 8 x `size`."""
    power = ONE >> 8
    while size and crc:
        crc = product(crc, power) if size & 1 else crc
        size, power = size >> 1, product(power, power)
    return crc


def product(one: int, other: int) -> int:
    result = 0
    for bit in range(32):
        result ^= other if one & ONE >> bit else 0
        other = other >> 1 ^ POLYNOMIAL * (other & 1)
    return result
