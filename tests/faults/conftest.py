import shutil
import time

import pytest

from tests.commands import verify
from tests.faults import runs
from tests.oracle import shard_bytes


class Scene:
    """A new dataset to write to `out`, and an old one that may stand there first."""

    def __init__(self, folder):
        self.folder, self.out, self.log = folder, folder / "out", folder / "log"
        self.input = folder / "new.csv"
        self.input.write_text(
            "n,text\n" + "".join(f'{n},"a\n{n}"\n' for n in range(40_000)) + "x\n"
        )
        (folder / "old.csv").write_text("n,text\n1,old\n2,older\n")
        self.arguments = [self.input, "--num-shards=2", "--max-rejects=1", "--output", self.out]
        old = [f"test={folder}/old.csv", folder / "new.csv", "--max-rejects=1", "--num-shards=2"]
        assert runs.finish(runs.start([*old, "-o", folder / "old"], self.log), self.log).status == 0
        started = time.monotonic()
        assert self.run().status == 0
        self.seconds = time.monotonic() - started
        self.old, self.new, self.new_files = (
            shard_bytes(folder / "old"),
            shard_bytes(self.out),
            self.files(),
        )

    def reset(self, with_old):
        shutil.rmtree(self.out, ignore_errors=True)
        if with_old:
            shutil.copytree(self.folder / "old", self.out)

    def start(self, *fault, overwrite=False):
        return runs.start(self.arguments + ["--overwrite"] * overwrite, self.log, *fault)

    def run(self, *fault, overwrite=False):
        return runs.finish(self.start(*fault, overwrite=overwrite), self.log)

    def files(self):
        return {str(path.relative_to(self.out)) for path in self.out.rglob("*")}

    def state(self):
        if not (self.out / "manifest.json").exists():
            return "absent"
        verify(self.out)
        return ["old", "new"][[self.old, self.new].index(shard_bytes(self.out))]

    def recover(self, overwrite):
        ended = self.run(overwrite=overwrite)
        assert (ended.status, self.state(), self.files()) == (0, "new", self.new_files), ended.said
        return ended


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("faults"))
