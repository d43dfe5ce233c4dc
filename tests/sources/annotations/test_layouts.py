"""Each usual layout is recognised, and gives the same boxes."""

import json
import shutil

import apache_beam as beam
import pytest
import yaml

import recordmill
from recordmill import DataError, UsageError
from recordmill.sources.annotations import memory, roles
from tests.commands import command
from tests.oracle import manifest_of, shard_bytes
from tests.sources.annotations.sets import (
    CAPTION,
    LABEL,
    MASK,
    PHOTO,
    SCENES,
    Read,
    coco,
    coco_data,
    each,
    photos,
    png,
    stripes,
    table,
    voc,
    yolo,
)
from tests.sources.images.pictures import write

ALL_TRAIN = dict.fromkeys(SCENES, "train")
DIVIDED = {"a": "train", "b": "val", "c": "train"}
NAMES = {"classes.txt": "cat\ndog\n"}
AC, B = {"a": SCENES["a"], "c": []}, {"b": SCENES["b"]}
METADATA = "".join(
    json.dumps(
        {
            "file_name": f"{stem}.jpg",
            "objects": {
                "bbox": [[x, y, right - x, bottom - y] for _, x, y, right, bottom in objects],
                "category": [name for name, *_ in objects],
            },
        }
    )
    + "\n"
    for stem, objects in SCENES.items()
)
LAYOUTS = {
    "COCO": (
        photos("train2017", AC) | photos("val2017", B) | {
            "annotations/instances_train2017.json": coco(AC),
            "annotations/instances_val2017.json": coco(B),
        },
        DIVIDED,
    ),
    "COCO over one folder": (
        photos("images") | {"train.json": coco(AC), "val.json": coco(B).encode("utf-16")}, DIVIDED
    ),
    "COCO of Roboflow": (
        photos("train", AC) | photos("val", B)
        | {"train/_annotations.coco.json": coco(AC), "val/_annotations.coco.json": coco(B)},
        DIVIDED,
    ),
    "COCO for the folders of two splits": (
        photos("train", AC) | photos("val", B) | {"my_test_export.json": coco()}, DIVIDED
    ),
    "COCO with a split of its own name": (
        photos("images") | {"instances_train.json": coco(AC), "instances_minival.json": coco(B)},
        DIVIDED | {"b": "minival"},
    ),
    "VOC": (
        photos("VOC2012/JPEGImages") | each("VOC2012/Annotations", "xml", voc) | {
            "VOC2012/ImageSets/Main/train.txt": "\ufeffa\r\n\r\nc\r\n",
            "VOC2012/ImageSets/Main/val.txt": "b\n\u3000\n\x0c\n",
            "VOC2012/ImageSets/Main/trainval.txt": "a\nb\nc\n",
            "VOC2012/ImageSets/Main/cat_val.txt": "a -1\n",
        },
        DIVIDED,
    ),
    "VOC beside the images": (photos("") | each("", "XML", voc), ALL_TRAIN),
    "YOLO": (
        photos("images/train", AC) | each("labels/train", "txt", yolo, "a")
        | photos("images/val", B) | each("labels/val", "txt", yolo, B)
        | {"data.yaml": "names:\n  0: cat\n  1: dog\n"},
        DIVIDED,
    ),
    "YOLO with splits in data.yaml": (
        photos("one/images", AC) | photos("two/images", B) | each("one/labels", "txt", yolo, AC)
        | each("two/labels", "txt", yolo, B)
        | {"data.yaml": "train: ../one/images\nval: ../two/images\nnames: [cat, dog]\n"},
        DIVIDED,
    ),
    "YOLO of Darknet": (
        photos("obj") | each("obj", "txt", yolo) | {
            "obj.names": "cat\r\ndog\r\n\r\n",
            "train.txt": "data/obj/a.jpg\ndata\\obj\\c.jpg\n",
            "val.txt": "/content/data/obj/b.jpg\n",
        },
        DIVIDED,
    ),
    "YOLO with lists that divide a folder train": (
        photos("train") | each("train", "txt", yolo) | NAMES
        | {"train.txt": "./train/a.jpg\n./train/c.jpg", "val.txt": "./train/b.jpg"},
        DIVIDED,
    ),
    "YOLO beside the images": (photos("") | each("", "txt", yolo) | NAMES, ALL_TRAIN),
    "CSV": (photos("images") | {"boxes.csv": table()}, ALL_TRAIN),
    "CSV of corner and extent": (
        photos("images")
        | {"b.csv": table("Label;Image;x;y;Width;Height", "{name};{stem};{x},0;{y},0;{w},0;{h},0")},
        ALL_TRAIN,
    ),
    "CSV of lists": (
        photos("images") | {
            "b.csv": table(
                "image_id,width,height,bbox,label", '{stem},40,20,"[{x}, {y}, {w}, {h}]",{name}'
            )
        },
        ALL_TRAIN,
    ),
    "Hugging Face": (photos("train") | {"train/metadata.jsonl": METADATA}, ALL_TRAIN),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_same_images_give_the_same_boxes(name, tmp_path):
    files, splits = LAYOUTS[name]
    read = Read(write(tmp_path, files))
    assert (read.scenes, read.splits) == (SCENES, splits)
    assert read.column(LABEL) == {"a": [2, 1], "b": [1], "c": []}


def test_what_was_found_is_said_and_recorded(tmp_path):
    root = write(tmp_path / "in", LAYOUTS["VOC"][0])
    said = command("convert", root, "-o", tmp_path / "out").err
    assert "VOC boxes in 3 files, splits in train.txt, trainval.txt, val.txt, 2 classes" in said
    assert yaml.safe_load((tmp_path / "out/spec.yaml").read_text())["images"]["annotations"] == {
        "format": "voc",
        "paths": [f"{root}/VOC2012/Annotations"],
    }
    assert (tmp_path / "out/label_map.pbtxt").read_text() == (
        'item {\n  name: "cat"\n  id: 1\n}\nitem {\n  name: "dog"\n  id: 2\n}\n'
    )
    assert manifest_of(tmp_path / "out")["warnings"] == []
    recordmill.convert(spec=tmp_path / "out/spec.yaml", output=tmp_path / "again")
    assert shard_bytes(tmp_path / "again") == shard_bytes(tmp_path / "out")
    write(root, {"VOC2012/Annotations/c.xml": voc(SCENES["b"])})
    with pytest.raises(UsageError, match="--overwrite"):
        recordmill.convert(root, tmp_path / "out")


def test_a_spec_renames_and_excludes_features(tmp_path):
    write(tmp_path, LAYOUTS["VOC"][0])
    features = {"ids": {"type": "int64", "repeated": True, "column": LABEL, "max_length": 1}}
    read = Read(tmp_path, features=features, exclude=["image/object/bbox/*"])
    assert read.column("ids") == {"b": [1], "c": []} and "max_length" in read.rejects[0].reason
    assert not [name for name in read.result.features if "bbox" in name or name == LABEL]
    with pytest.raises(UsageError, match="Declare {type: int64, repeated: true}"):
        Read(tmp_path, features={LABEL: {"type": "int64"}})


@pytest.mark.parametrize(
    ("name", "kind"), [("COCO", "zip"), ("VOC", "gztar"), ("YOLO", "tar"), ("Hugging Face", "zip")]
)
def test_a_set_in_an_archive(name, kind, tmp_path):
    archive = shutil.make_archive(tmp_path / "set", kind, write(tmp_path / "in", LAYOUTS[name][0]))
    read = Read(archive)
    assert (read.scenes, read.splits) == (SCENES, LAYOUTS[name][1])


def test_coco_as_it_is_downloaded(tmp_path):
    for name in ("train2017", "val2017", "annotations"):
        shutil.make_archive(
            tmp_path / "zips" / name, "zip", write(tmp_path, LAYOUTS["COCO"][0]), name
        )
    read = Read(tmp_path / "zips")
    assert (read.scenes, read.splits, read.warnings) == (SCENES, DIVIDED, "")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.external] * (n != "VOC")) for n in LAYOUTS]
)
def test_a_worker_that_remembers_nothing_plans_the_same(name, tmp_path, convert, monkeypatch):
    usual = convert(write(tmp_path / "in", LAYOUTS[name][0]), statistics=False)
    monkeypatch.setattr(roles, "recalled", lambda kind: memory.forget())
    assert shard_bytes(convert(tmp_path / "in", statistics=False)) == shard_bytes(usual)


def test_annotations_do_not_travel_in_the_graph(tmp_path):
    sizes = []
    for count in (1, 5000):
        root = write(
            tmp_path / f"{count:04d}",
            photos("") | {"x.json": coco(SCENES | {"c": SCENES["b"] * count})},
        )
        pipeline = beam.Pipeline("FnApiRunner")
        pipeline | recordmill.ReadInputs(recordmill.infer(root))
        sizes.append(pipeline.to_runner_api().ByteSize())
    assert abs(sizes[1] - sizes[0]) < 500


def test_a_csv_in_shares_or_without_a_header(tmp_path):
    shares = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\nb,cat,0,0.2,0,0.75,1\n"
    write(tmp_path, photos("images", B) | {"open.csv": shares, "bare.txt": "b.jpg,0,0,8,15,cat\n"})
    assert (read := Read(tmp_path, format="images")).scenes == B
    assert read.column("image/object/is_crowd") == {"b": [1]}
    stated = {"annotations": {"format": "csv", "paths": tmp_path / "bare.txt"}}
    assert Read(tmp_path, stated).scenes == B


def test_equal_names_in_two_splits_keep_their_own_annotations(tmp_path):
    files = {"images/train/1.jpg": PHOTO, "images/val/1.jpg": PHOTO, "images/train/2.jpg": PHOTO}
    files |= {"labels/train/1.txt": yolo(SCENES["a"]), "labels/val/1.txt": yolo(SCENES["b"])}
    read = Read(write(tmp_path, files | NAMES | {"labels/val/2.txt": yolo(SCENES["b"])}))
    found = {
        (batch.split, row["image/filename"]): len(row[LABEL])
        for batch in read.result.batches
        for row in batch.rows.to_pylist()
    }
    assert found == {("train", b"1.jpg"): 2, ("val", b"1.jpg"): 1, ("train", b"2.jpg"): 0}
    assert 'there is no image "2"' in read.reasons["2.txt", None]
    assert "1 of the images, such as" in read.warnings and "as background" in read.warnings


def test_images_that_nothing_speaks_of_are_not_background(tmp_path):
    files = photos("train") | photos("test", "t") | {"instances_train.json": coco()}
    read = Read(write(tmp_path, files))
    assert read.scenes == SCENES and read.ledger.dropped == {"not annotated": 1}
    declared = yaml.safe_load(read.warnings.partition("declare ")[2].rstrip("."))
    assert Read(tmp_path, features=declared).scenes == SCENES | {"t": []}
    with pytest.raises(DataError, match="all images of test would be left out"):
        inputs = {split: tmp_path / split for split in ("train", "test")}
        Read(inputs, {"annotations": {"paths": tmp_path / "instances_train.json"}})


def test_lists_of_splits_account_for_every_image(tmp_path):
    files = photos("JPEGImages") | each("Annotations", "xml", voc)
    files |= {"ImageSets/Main/train.txt": "a\nb\nz\n", "ImageSets/Main/test.txt": "b\n"}
    read = Read(write(tmp_path, files))
    assert list(read.rows) == ["a"] and read.ledger.dropped == {"in no split": 1}
    assert "test.txt too" in read.reasons["train.txt", 2]
    assert 'no image "z"' in read.reasons["train.txt", 3]


def test_stated_splits_of_annotations(tmp_path):
    write(tmp_path, photos("images") | {"x.json": coco(AC), "y.json": coco(B)})
    paths = {"train": str(tmp_path / "x.json"), "val": str(tmp_path / "y*.json")}
    assert Read(tmp_path / "images", {"annotations": {"paths": paths}}).splits == DIVIDED


def test_a_split_that_was_not_downloaded_is_a_warning(tmp_path):
    files = {k: v for k, v in LAYOUTS["COCO"][0].items() if not k.startswith("train2017")}
    read = Read(write(tmp_path, files))
    assert (read.scenes, read.splits, read.rejects) == (B, {"b": "val"}, [])
    assert "instances_train2017.json is left unused" in read.warnings


def advised(warning):
    return yaml.safe_load(warning.partition("put images: ")[2].partition(" in a spec")[0])


CLASS_FOLDERS = {"cat/a.jpg": PHOTO, "dog/b.jpg": PHOTO, "dog/c.jpg": PHOTO}
TEXTS = {name.replace(".jpg", ".txt"): "a small animal" for name in CLASS_FOLDERS}
MASKS = {f"{stem}_mask.png": png(stripes(0, 1)) for stem in SCENES}


@pytest.mark.parametrize(
    ("files", "inputs", "images", "column"),
    [
        (LAYOUTS["VOC"][0], "", {"layout": "file"}, LABEL),
        (LAYOUTS["YOLO"][0], "images", None, LABEL),
        (LAYOUTS["COCO"][0], "val2017", None, LABEL),
        (CLASS_FOLDERS | {"cat/a.xml": voc(SCENES["a"])}, "", None, LABEL),
        (CLASS_FOLDERS | TEXTS, "", None, CAPTION),
        (photos("") | MASKS, "", None, MASK),
    ],
)
def test_unused_annotations_give_a_warning_whose_advice_works(
    files, inputs, images, column, tmp_path
):
    read = Read(write(tmp_path, files) / inputs, images)
    assert column not in read.result.features
    assert any(Read(tmp_path / inputs, advised(read.warnings)).column(column).values())


@pytest.mark.parametrize("name", ["instances.json", "boxes.csv"])
def test_an_export_that_failed_gives_a_warning(name, tmp_path):
    assert f"{name} is empty" in Read(write(tmp_path, photos("") | {name: ""})).warnings


@pytest.mark.parametrize("slip", ["dog.", "ｄｏｇ"])
def test_classes_that_differ_by_a_slip_give_a_warning(slip, tmp_path):
    boxes = f"file,class,xmin,ymin,xmax,ymax\na.jpg,dog,1,1,5,5\nb.jpg,{slip},1,1,5,5\n"
    assert "letter case or marks" in Read(write(tmp_path, photos("") | {"b.csv": boxes})).warnings


def test_annotations_beside_the_input_are_used_if_asked_for(tmp_path):
    write(tmp_path, LAYOUTS["YOLO"][0])
    inputs = {"train": tmp_path / "images/train", "check": tmp_path / "images/val"}
    read = Read(inputs, {"annotations": {"format": "yolo"}})
    assert (read.scenes, read.splits) == (SCENES, DIVIDED | {"b": "check"})


def test_classes_named_like_masks_stay_classes(tmp_path):
    read = Read(write(tmp_path, photos("mask") | photos("nomask") | {"mask/readme.txt": "faces"}))
    assert set(read.column("image/class/text").values()) == {b"mask", b"nomask"}
    assert read.warnings == ""


def test_masks_that_match_no_image_are_warned_of(tmp_path):
    read = Read(write(tmp_path, photos("image") | photos("label", "xyz")))
    assert '"image" and "label" are taken for classes' in read.warnings


def test_coco_keeps_its_ids_unless_classes_are_given(tmp_path):
    write(tmp_path, photos("images") | {"all.json": coco(ids=(0, 18)), "names": "dog\ncat\n"})
    read = Read(tmp_path)
    assert read.column(LABEL)["a"] == [18, 0] and 'the class "cat" has the id 0' in read.warnings
    assert read.column("image/source_id") == {"a": b"7", "b": b"8", "c": b"9"}
    assert Read(tmp_path, {"classes": tmp_path / "names"}).column(LABEL)["a"] == [1, 2]


def test_a_later_partition_keeps_the_ids_and_finds_its_own_annotations(tmp_path):
    write(tmp_path / "one", photos("images") | each("xml", "xml", voc))
    later = {"a.xml": voc([("dog", 1, 1, 99, 5)]), "b.xml": voc([("ant", 1, 1, 5, 5)])}
    write(tmp_path / "two", photos("", "ab") | later)
    recordmill.convert(tmp_path / "one", tmp_path / "out", partition="1", statistics=False)
    options = {"max_rejects": 1, "images": {"annotations": {"bad_boxes": "clip"}}}
    dataset = recordmill.convert(tmp_path / "two", tmp_path / "out", partition="2", **options)
    assert dataset.to_arrow()[LABEL].to_pylist()[3:] == [[2]]
    [rejects] = (tmp_path / "out/rejects").iterdir()
    assert "label_map.pbtxt, which fixes the ids" in rejects.read_text()


def test_datasets_with_other_label_maps_are_not_mixed(tmp_path, convert):
    one = convert(write(tmp_path / "one", photos("") | each("", "xml", voc)), statistics=False)
    dogs = photos("", "a") | {"a.xml": voc(SCENES["a"][:1])}
    two = convert(write(tmp_path / "two", dogs), statistics=False)
    for join in (lambda: recordmill.load([one, two]), lambda: convert([one, two])):
        with pytest.raises(UsageError, match=f"classes: {one}/label_map.pbtxt"):
            join()
    two = convert(tmp_path / "two", images={"classes": one / "label_map.pbtxt"}, statistics=False)
    both = convert([one, two], statistics=False)
    assert (both / "label_map.pbtxt").read_bytes() == (one / "label_map.pbtxt").read_bytes()


OTHER_NAMES = coco_data(B) | {"categories": [{"id": 1, "name": "ant"}]}


@pytest.mark.parametrize(
    ("files", "images", "message"),
    [
        ({}, {"annotations": {"format": "voc"}}, "no VOC annotations were found"),
        ({}, {"annotations": {"paths": "/no/such.json"}}, "images.annotations.paths: /no/such"),
        ({}, {"masks": "/no/such"}, "images.masks: /no/such"),
        ({}, {"instance_masks": True}, "goes under annotations"),
        (each("", "xml", voc), {"annotations": {"instance_masks": True}}, "needs the outlines"),
        ({"x.json": coco()[:-9]}, None, "x.json is not valid JSON"),
        ({"x.json": coco({"z": []})}, None, 'speaks of "z.jpg"'),
        ({"x.json": coco(AC), "y.json": json.dumps(OTHER_NAMES)}, None, 'category 1 is "cat" in'),
        (each("", "txt", yolo) | NAMES | {"o.names": "dog\ncat"}, None, "name the classes differ"),
        (each("", "txt", yolo) | {"o.names": "cat\n\ndog"}, None, "line 2: the line is empty"),
    ],
)
def test_what_cannot_work_is_refused(files, images, message, tmp_path):
    with pytest.raises((UsageError, DataError), match=message):
        recordmill.infer(write(tmp_path, photos("") | files), images=images)
