"""`partitions/claims.json`: the changes to a dataset that are under way, or were cut short."""

from pydantic import ValidationError

from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import Entry, InsidePath


class Claim(Entry):
    partition: str
    basis: str = ""  # the manifest's fingerprint, as this writer would have it
    added: dict[InsidePath, InsidePath] = {}  # where each staged file goes
    doomed: list[InsidePath] = []  # files that go once the manifest no longer lists them


class Claims(Entry):
    next_shard: dict[str, int] = {}  # by split. No number is used twice
    claims: dict[str, Claim] = {}  # by the id of the change

    @property
    def paths(self) -> set[str]:
        return {
            path for each in self.claims.values() for path in (*each.added.values(), *each.doomed)
        }


def parse_claims(content: bytes | None, place: str) -> Claims:
    try:
        return Claims() if content is None else Claims.model_validate_json(content)
    except ValidationError:
        raise DataError(f"{place} is damaged. Delete it while no job is writing there.") from None
