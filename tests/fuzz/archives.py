"""Any bytes named as an archive are clearly refused, or list and read as the members they hold."""

import tarfile
from contextlib import nullcontext
from functools import cache
from unittest.mock import patch

from recordmill import RecordmillError
from recordmill.storage.with_archives import Files
from tests.fuzz.mutation import mutated
from tests.storage.packing import KINDS, TARS, link, packed, table

FILES = {"a.csv": table(0, 90), "d/é.csv": table(90, 99), "d/" + "n" * 120: "long", "e": ""}
LINKS = {"f": link("d"), "g": link("a.csv", tarfile.LNKTYPE), "d/h": link("../a.csv")}


@cache
def original(kind, tar_format):
    return packed(kind, FILES | LINKS if kind in TARS else FILES, tar_format)


def with_changed_bytes(rng, content, start, stop):
    hurt = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        hurt[rng.randrange(start, stop)] = rng.choice([0, 1, 0x80, 0xFF, *b"-07LKxgS125/."])
    return hurt


def with_changed_header(rng, content):
    """With a right checksum, so that the damage reaches what is behind that."""
    at = rng.choice([n for n in range(0, len(content), 512) if content[n + 257 : n + 259] == b"us"])
    start, stop = rng.choice([(0, 9), (124, 136), (156, 170), (482, 500), (512, 560)])
    hurt = with_changed_bytes(rng, content, at + start, at + stop)
    hurt[at + 148 : at + 156] = b" " * 8
    hurt[at + 148 : at + 155] = b"%06o\0" % sum(hurt[at : at + 512])
    return bytes(hurt)


def check_archive(rng, folder):
    kind, tar_format = rng.choice(KINDS), rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    content, has_checksums = original(kind, tar_format), kind not in ("tar", "tar.zst")
    if kind in TARS and rng.random() < 0.5:
        content = TARS[kind](with_changed_header(rng, original("tar", tar_format)))
        has_checksums = False
    elif rng.random() < 0.5:
        content = with_changed_bytes(rng, content, 0, len(content))
    else:
        content = mutated(rng, content)
    (path := folder / f"input.{kind}").write_bytes(content)
    storage, found = Files(), []
    small = patch("recordmill.storage.archives.reading.SMALL_BYTES", 3)
    try:
        with small if rng.random() < 0.5 else nullcontext():
            for info in storage.walk(str(path)):
                assert ".." not in info.path.split("/") and info.path.startswith(f"{path}/")
                # No checksum covers the attribute that makes a zip's member a link. A job
                # refuses a broken one.
                has_checksums &= info.size >= 0
                if info.size >= 0:
                    with storage.open(info.path) as file:
                        found.append(file.read())
                    assert len(found[-1]) == info.size
    except RecordmillError:
        return False
    assert not has_checksums or set(found) - {b""} == {
        own.encode() for own in FILES.values() if own
    }
    return True
