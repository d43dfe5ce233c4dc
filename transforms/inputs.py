"""The list of input files, as the launcher hands it to the workers."""

import json
from collections import Counter
from dataclasses import dataclass

from recordmill.schemas.errors import DataError
from recordmill.storage import files
from recordmill.storage.listing import InputFile, Listing
from recordmill.storage.protocol import Storage


@dataclass(frozen=True)
class Inputs:
    """A listing, or the file that holds one, so that the job graph does not grow with it."""

    place: Listing | str
    needs_scan: bool

    @staticmethod
    def saved(listing: Listing, path: str, needs_scan: bool) -> "Inputs":
        files.write(path, json.dumps(vars(listing)).encode())
        return Inputs(path, needs_scan)

    def load(self) -> Listing:
        if isinstance(self.place, Listing):
            return self.place
        data = json.loads(files.read(self.place))
        listed = [InputFile(*file) for file in data["files"]]
        return Listing(listed, Counter(data["skipped"]), unread=data["unread"])


class InputChanged(DataError):
    pass


def check_unchanged(file: InputFile, storage: Storage) -> None:
    now = storage.info(file.path)
    if now is None or (now.size, now.modified) != (file.size, file.modified):
        raise InputChanged(
            f"{file.path} {'changed' if now else 'vanished'} while the job was running. "
            "Nothing was written. Run again once the input is complete."
        )
