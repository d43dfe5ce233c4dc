"""What follows for a job from a compressed tar, whose members are read in the order they lie in."""

from itertools import pairwise

from recordmill.pipelines.plan import format_of
from recordmill.schemas.spec import Spec
from recordmill.storage.listing import InputFile, Listing, has_met_archives
from recordmill.storage.protocol import Storage
from recordmill.storage.with_archives import place_in_archive


def fitted_to_archives(spec: Spec, listing: Listing, storage: Storage) -> Spec:
    """Images are always written in a random order, which here takes a shuffle of the records."""
    places = ((f, place_in_archive(storage, f.path)) for f in listing.files)
    tars = has_met_archives(storage) and [
        (place.archive.file.path, file)
        for file, place in places
        if place and place.archive.compression
    ]
    if not tars:
        return spec
    if not format_of(spec).row_is_file:
        listing.warnings += [
            f"{tar} is read in its own order, in which {one.path[len(tar) + 1 :]} comes before "
            f"{other.path[len(tar) + 1 :]}. If the order of rows matters, pack it with tar "
            "--sort=name, or as a zip."
            for (tar, one), (next_tar, other) in pairwise(tars)
            if (tar, one.split) == (next_tar, other.split) and one.path > other.path
        ][: not spec.shuffle]
        return spec
    if spec.valid_count and spec.max_rejects:
        refuse_trials(tars)
    if not spec.shuffle:
        listing.warnings.append(
            f"{tars[0][0]} can be read only in its own order, so shuffle is on, to mix its images "
            "as those of a folder are mixed."
        )
    return spec.model_copy(update={"shuffle": True})


def refuse_trials(tars: list[tuple[str, InputFile]]) -> None:
    from recordmill.storage.archives.reading import KEPT_BYTES, out_of_order

    if sum(file.size for _, file in tars) > KEPT_BYTES:
        cause = "--valid-count with --max-rejects must try its images in a random order"
        raise out_of_order(tars[0][0], cause)
