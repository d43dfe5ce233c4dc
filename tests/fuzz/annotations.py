"""Annotations of any bytes give sound records, rejects or a clear error."""

import json
import shutil
from functools import cache, partial

import numpy as np

from recordmill import RecordmillError
from recordmill.sources.annotations.memory import forget
from tests.fuzz.direct import read_directly
from tests.fuzz.mutation import damaged_json, text
from tests.sources.annotations import sets
from tests.sources.images.pictures import spoiled, write

OUTLINED = {"annotations": {"instance_masks": True, "bad_boxes": "clip"}}
SQUARE = {"reencode": {"format": "png", "height": 9, "width": 9, "crop": True}}
LABEL_MAP = 'item { id: 3 name: "cat" }\nitem {\n name: "/m/0" id: 5 display_name: \'dog\' }\n'
ROW = {"text": ["x", "y"], "label": "pet", "age": {"years": 3}}
ROW |= {"objects": {"bbox": [[1, 2, 3, 4]], "category": [0], "area": [5]}}


def damaged(rng, content):
    return text(content, rng.choice(["utf-8", "utf-8", "utf-8", "utf-16"]))(rng)


def coco_files(rng):
    data = sets.coco_data()
    data["annotations"][1]["segmentation"] = {"size": [20, 40], "counts": "T3;9Vd0"}
    data["annotations"].append({"image_id": 8, "caption": "a cat"})
    return {"all.json": damaged_json(rng, data)}, rng.choice([{}, OUTLINED, OUTLINED | SQUARE])


def voc_files(rng):
    files = sets.each("", "xml", sets.voc) | {"ImageSets/Main/val.txt": "a\nb\nc\n"}
    name = rng.choice(list(files))
    if rng.random() < 0.7:
        return files | {name: damaged(rng, files[name])}, rng.choice([{}, SQUARE])
    return files | {"map.pbtxt": damaged(rng, LABEL_MAP)}, {"classes": "map.pbtxt"}


def yolo_files(rng):
    files = sets.each("", "txt", sets.yolo) | {"b.txt": "1 0.1 0.1 0.5 0.1 0.3 0.5\n"}
    files |= rng.choice([{"data.yaml": "train: x\nnames: [cat, dog]\n"}, {"o.names": "cat\ndog\n"}])
    name = rng.choice(list(files))
    return files | {name: damaged(rng, files[name])}, rng.choice([{}, OUTLINED])


def table_files(rng):
    content = rng.choice([sets.table(), 'image,caption,split\na.jpg,"x, y",val\nb.jpg,z,train\n'])
    return {"t.csv": damaged(rng, content)}, {"annotations": {"format": "csv", "paths": "t.csv"}}


def metadata_files(rng):
    rows = [{"file_name": f"{stem}.jpg", **ROW} for stem in sets.SCENES]
    lines = [damaged_json(rng, rows[0]), *(json.dumps(row).encode() for row in rows[1:])]
    return {"m.jsonl": b"\n".join(lines[: rng.choice([1, 3, 3])])}, {"labels": "m.jsonl"}


def sample_files(rng):
    files = {f"{s}.{end}": own for s in "bc" for end, own in [("cls", "1"), ("json", '{"age": 2}')]}
    files |= {"a.json": damaged_json(rng, ROW), "a.cls": damaged(rng, "7\n")}
    return files | {"a.txt": damaged(rng, "café")}, {"layout": "samples"}


@cache
def some_masks():
    ids = sets.stripes(0, 1, 200)
    kinds = [(ids, None, "PNG"), (ids, "P", "PNG"), (ids, "P", "GIF"), (ids, None, "TIFF")]
    return [sets.png(*kind) for kind in [*kinds, (np.dstack([ids] * 3), None, "BMP")]]


def mask_files(rng):
    mask = spoiled(rng.choice(some_masks()), rng) if rng.random() < 0.7 else some_masks()[1]
    return {"masks/a.png": mask}, {"masks": "masks"} | rng.choice([{}, SQUARE])


def check_annotations(make, rng, folder):
    """Whether every image became a record."""
    files, images = make(rng)
    shutil.rmtree(root := folder / "input", ignore_errors=True)
    stems = "a" if make is mask_files else sets.SCENES
    write(root, {f"{stem}.jpg": sets.PHOTO for stem in stems} | files)
    (root / ".spec.yaml").write_text(json.dumps({"images": images}))
    forget()  # files of one size may be written within one tick of the clock
    try:
        result = read_directly(root, root / ".spec.yaml", format="images")
    except RecordmillError:
        return False
    ledger = result.ledger
    assert ledger.rows_read == len(result.rows) + len(result.rejects) + ledger.dropped.total()
    assert ledger.rows_read >= len(stems) >= len(result.rows)
    for row in result.rows:
        sizes = {len(row[name]) for name in row if name.startswith("image/object/")}
        left, top, right, bottom = (np.array(row.get(key, [])) for key in sets.EDGES)
        assert len(sizes) <= 1 and ((left >= 0) & (left < right) & (right <= 1)).all()
        assert ((top >= 0) & (top < bottom) & (bottom <= 1)).all()
        for mask in filter(None, [row.get(sets.MASK), *row.get(sets.OBJECT_MASK, ())]):
            assert sets.pixels_of(mask).shape == (row["image/height"], row["image/width"])
    return len(result.rows) == len(stems)


def check_any(makers, rng, folder):
    return check_annotations(rng.choice(makers), rng, folder)


TARGETS = {
    "boxes": partial(check_any, [coco_files, coco_files, voc_files, yolo_files, table_files]),
    "samples": partial(check_any, [metadata_files, sample_files, mask_files]),
}
