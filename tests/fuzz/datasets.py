"""A dataset with one damaged file is clearly refused, or still gives the records that it had."""

import errno
import json
import shutil
from contextlib import suppress
from functools import cache

import recordmill
from recordmill import RecordmillError
from recordmill.dataset.verify import verify
from tests.conftest import ROOT
from tests.fuzz.mutation import damaged_json, mutated

STORED = sorted((ROOT / "tests" / "stored").iterdir())
# Those that a reader parses. The manifest has no checksum, and so is tried most.
PATTERNS = ["manifest.json"] * 4 + ["schema.pbtxt", "index/*/*", "*/*.tfrecord", "*/claims.json"]


def records_in(folder):
    dataset = recordmill.load(folder)
    return dataset.to_arrow(dataset.splits).to_pylist()


sound_records = cache(records_in)


def check_dataset(rng, folder):
    """Whether `verify` finds it intact."""
    shutil.rmtree(root := folder / "input", ignore_errors=True)
    shutil.copytree(sound := rng.choice(STORED), root)
    path = rng.choice([path for pattern in PATTERNS for path in sorted(root.glob(pattern))])
    content = path.read_bytes()
    is_json = path.suffix == ".json"
    path.write_bytes(damaged_json(rng, json.loads(content)) if is_json else mutated(rng, content))
    try:
        return is_intact(root, sound, path)
    except OSError as error:
        # A store may hold a longer name than a disk does, and this error says just that.
        if error.errno != errno.ENAMETOOLONG:
            raise
        return False


def is_intact(root, sound, path):
    with suppress(RecordmillError):
        records = recordmill.load(root).records("train")
        assert all(records[n] for n in range(min(len(records), 3)))
    with suppress(RecordmillError):
        records_in(root)
    try:
        verify(root)
        found = records_in(root)
    except RecordmillError:
        return False
    # The first release kept no checksum of its schema, which says what is read.
    assert len(found) == len(sound_records(sound))
    assert found == sound_records(sound) or path.name == "schema.pbtxt"
    return True


TARGETS = {"dataset": check_dataset}
