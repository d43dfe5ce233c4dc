"""Layouts and label files, as they are read; then whole jobs."""

import shutil
import unicodedata

import pytest

from recordmill import DataError, UsageError
from tests.commands import command
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes
from tests.reading import read_all
from tests.sources.images.pictures import picture, rotated, write

LABEL, TEXT = "image/class/label", "image/class/text"


class Reading:
    def __init__(self, inputs, spec=None, **options):
        self.result = read_all(inputs, spec, **options)
        self.rows = {
            f"{batch.split}:{row['image/filename'].decode()}": row
            for batch in self.result.batches
            for row in batch.rows.to_pylist()
        }
        self.labels = {key: row.get(LABEL) for key, row in self.rows.items()}
        self.rejects = {
            (reject.file.rpartition("/")[2], reject.line): reject.reason
            for reject in self.result.rejects
        }
        assert self.result.ledger.rows_read == len(self.rows) + len(self.result.rejects)

    @property
    def assets(self):
        return self.result.converted[1]


CLASSES = {"train:cat/a.jpg": 0, "train:dog/b.JPG": 1}
SPLITS = {"train:dog/a.jpg": 1, "test:cat/b.jpg": 0}


@pytest.mark.parametrize(
    ("files", "inputs", "expected"),
    [
        ("cat/a.jpg dog/b.JPG", ".", CLASSES),
        ("cat/a.jpg dog/b.JPG", "*/*", CLASSES),
        ("cat/a.jpg dog/b.JPG", "cat dog", CLASSES),
        ("cat/a.jpg dog/b.JPG", "cat/a.jpg dog/b.JPG", CLASSES),
        ("zip/pets/cat/a.jpg zip/pets/dog/b.JPG", ".", CLASSES),
        ("one/cat/a.jpg two/dog/b.JPG", "one two", CLASSES),
        ("Train/dog/a.jpg TEST/cat/b.jpg", ".", SPLITS),
        ("pets/train/dog/a.jpg pets/test/cat/b.jpg", ".", SPLITS),
        ("train/dog/a.jpg test/cat/b.jpg", "train test", SPLITS),
        ("x/dog/a.jpg y/cat/b.jpg", "train=x test=y", SPLITS),
        ("train/dog/a.jpg Later/cat/b.jpg", ".", {"train:dog/a.jpg": 1, "later:cat/b.jpg": 0}),
        ("plane/a.jpg train/b.jpg", ".", {"train:plane/a.jpg": 0, "train:train/b.jpg": 1}),
        ("10/a.jpg 02/b.jpg", ".", {"train:10/a.jpg": 10, "train:02/b.jpg": 2}),
        ("7/a.jpg 07/b.jpg", ".", {"train:7/a.jpg": 1, "train:07/b.jpg": 0}),
        ("\udce9/a.jpg b/b.jpg", ".", {r"train:\xe9/a.jpg": 1, "train:b/b.jpg": 0}),
        ("a.jpg b", ".", {"train:a.jpg": None, "train:b": None}),
        ("a.jpg b.jpg", "a.jpg", {"train:a.jpg": None}),
        ("train/a.jpg val/b.jpg", ".", {"train:a.jpg": None, "val:b.jpg": None}),
    ],
)
def test_layouts(tmp_path, files, inputs, expected):
    root, paths = write(tmp_path / "my photos [é]", files.split()), {}
    for split, _, path in (each.rpartition("=") for each in inputs.split()):
        paths.setdefault(split or "train", []).append(f"{root}/{path}")
    found = Reading(paths)
    assert found.labels == expected
    assert Reading(None, found.result.spec).rows == found.rows


def test_class_names_go_to_the_records_and_to_labels_txt(tmp_path):
    found = Reading(write(tmp_path, ["train/zebra/a.jpg", "test/émeu/b.jpg", "test/ant/c.jpg"]))
    assert found.assets == {"labels.txt": "ant\nzebra\némeu\n".encode()}
    assert {(row[LABEL], row[TEXT].decode()) for row in found.rows.values()} == {
        *enumerate(["ant", "zebra", "émeu"])
    }
    assert "detected images as split/class/file, 3 classes\n" in command("infer", tmp_path).err


def test_an_unclear_depth_is_refused_until_the_spec_settles_it(tmp_path):
    write(tmp_path, ["cat/siamese/a.jpg", "dog/beagle/b.jpg"])
    with pytest.raises(UsageError, match="2 folders deep, like cat/siamese/a.jpg.*layout"):
        Reading(tmp_path)
    found = Reading(tmp_path, {"images": {"layout": "class/file"}})
    assert found.labels == {"train:cat/siamese/a.jpg": 0, "train:dog/beagle/b.jpg": 1}


def test_what_is_skipped_and_what_is_rejected(tmp_path):
    clutter = ["cat/Thumbs.db", "cat/._a.jpg", ".git/b.jpg", "cat/a.xml", "README", "my_labels.txt"]
    write(tmp_path, dict.fromkeys(clutter, "x y") | {"cat/cut.jpg": picture()[:-30]})
    write(tmp_path, ["cat/a.jpg", "dog/b.jpg", "dog/caf\udce9.jpg", "stray.jpg"])
    write(tmp_path, {"dog/really.jpg": picture(format="PNG"), "dog/scan.tif": picture(0, "TIFF")})
    found = Reading(tmp_path)
    assert found.result.converted[0].skipped == {"hidden_files": 3, "other_files": 3}
    assert found.rejects.keys() == {("cut.jpg", None), ("stray.jpg", None), ("scan.tif", None)}
    assert "has no label" in found.rejects["stray.jpg", None]
    assert found.rows["train:dog/really.jpg"]["image/format"] == b"png"
    assert r"train:dog/caf\xe9.jpg" in found.rows
    optional = Reading(tmp_path, {"features": {LABEL: {"type": "int64", "required": False}}})
    assert optional.labels["train:stray.jpg"] is None and len(optional.rejects) == 2


LISTED = "a 1.jpg 7\nsub/é.jpg -1\nc.jpg 300\n"


@pytest.mark.parametrize(
    "content",
    [
        LISTED.encode(),
        LISTED.replace("\n", "\r\n").replace("/", "\\").encode("utf-8-sig"),
        LISTED.replace("\n", "\r\n").encode("utf-16"),
        LISTED.replace("\n", "\r").encode("cp1252"),
        unicodedata.normalize("NFD", LISTED).upper().encode(),
        f"filename label\n\n# note\n{LISTED}c.jpg 300".encode(),
        b'"a 1.jpg",7\n./sub/\xc3\xa9.jpg\t -1 \ntrain/c.jpg;300.0\n',
        LISTED.replace(".jpg", "").encode(),
    ],
)
def test_label_lists_as_people_save_them(tmp_path, content):
    write(tmp_path, ["train/a 1.jpg", "train/sub/é.jpg", "train/c.jpg"])
    write(tmp_path, {"train_labels.txt": content})
    for inputs in (tmp_path, tmp_path / "train", sorted(tmp_path.iterdir())):
        found = Reading(inputs)
        assert found.labels == {"train:a 1.jpg": 7, "train:sub/é.jpg": -1, "train:c.jpg": 300}
        assert not found.rejects and not found.assets


def test_faults_in_label_lists(tmp_path):
    lines = [f"{n}.jpg {n}" for n in range(12)] + ["gone.jpg 1", "1.jpg 2", "x.jpg O", "y.jpg"]
    write(tmp_path, [f"train/{name}.jpg" for name in [*range(12), *"xyz"]])
    write(tmp_path, {"train_labels.txt": "\n".join(lines), "test_labels.txt": "t.jpg 1"})
    found = Reading(tmp_path)
    expected = {
        ("train_labels.txt", 13): 'no image "gone.jpg"',
        ("test_labels.txt", 1): 'no image "t.jpg"',
        ("1.jpg", None): "lines 2 and 14",
        ("x.jpg", None): '"O"',
        ("y.jpg", None): "no label",
        ("z.jpg", None): "no label",
    }
    assert found.rejects.keys() == expected.keys() and len(found.rows) == 11
    assert all(words in found.rejects[place] for place, words in expected.items())


@pytest.mark.parametrize(
    ("labels", "expected"), [(["sea lion", "ant"], [1, 0]), (["0.5", "3"], [0.5, 3.0])]
)
def test_listed_labels_that_are_not_integers(tmp_path, labels, expected):
    write(tmp_path, ["Known/a.jpg", "Later/b.jpg"])
    write(tmp_path, {"known_labels.txt": f"a.jpg {labels[0]}"})
    write(tmp_path, {"later_labels.txt": f"b.jpg {labels[1]}"})
    assert Reading(tmp_path).labels == {"known:a.jpg": expected[0], "later:b.jpg": expected[1]}


def test_several_labels_an_image(tmp_path):
    write(tmp_path, {"train/a.jpg": None, "train/b.jpg": None})
    write(tmp_path, {"train_labels.txt": "a.jpg 1 5\nb.jpg 2"})
    assert 'labels like "1 5" are taken for class names' in Reading(tmp_path).result.warnings[0]
    found = Reading(tmp_path, {"features": {LABEL: {"type": "int64", "separator": " "}}})
    assert found.labels == {"train:a.jpg": [1, 5], "train:b.jpg": [2]} and not found.assets


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("path,label,split\na.jpg,dog,Train\nsub/b.jpg,cat,test\n", {}),
        ("a.jpg,dog,train\r\nsub\\b.jpg,cat,test", {}),
        ("id;breed;split\na;dog;train\nphotos/sub/b;cat;test\n", {}),
        ("Split,n,f,k\ntrain,1,a.jpg,dog\ntest,2,{root}/sub/b.jpg,cat\n", {"path_column": "f"}),
    ],
)
def test_a_csv_of_labels(tmp_path, table, options):
    root = write(tmp_path / "photos", ["a.jpg", "sub/b.jpg"])
    write(tmp_path, {"labels.csv": table.format(root=root)})
    options = options | {"label_column": "k"} if options else options
    found = Reading(root, {"images": {"labels": str(tmp_path / "labels.csv"), **options}})
    assert found.labels == {"train:a.jpg": 1, "test:sub/b.jpg": 0}
    assert Reading(None, found.result.spec).rows == found.rows


def test_further_columns_are_inferred_or_declared(tmp_path):
    table = "file;label;weight;box;zip;note\na.jpg;1;1,5;1 2;007;\nb.jpg;0;2,25;3;010;x\nc.jpg;1\n"
    write(tmp_path, {"a.jpg": None, "b.jpg": None, "all.csv": table})
    features = {"corners": {"type": "int64", "column": "box", "separator": " "}}
    spec = {"images": {"labels": str(tmp_path / "all.csv")}, "features": features}
    found = Reading(tmp_path, spec, exclude=["note", "image/encoded"])
    assert list(found.rows["train:a.jpg"].items())[5:] == [
        (LABEL, 1),
        ("weight", 1.5),
        ("zip", b"007"),
        ("corners", [1, 2]),
    ]
    assert list(found.rejects) == [("all.csv", 4)]
    with pytest.raises(UsageError, match='no column "wieght". Did you mean "weight"'):
        Reading(tmp_path, spec, splits="train=0.5,test=0.5", split_key="wieght")


def test_order_follows_the_seed_and_valid_takes_the_first(examples, tmp_path):
    data = examples / "faces" / "data"
    plain = Reading(data)
    order = [key.partition(":")[2] for key in plain.rows if key.startswith("train")]
    assert order != sorted(order) and list(Reading(data, seed=1).rows) != list(plain.rows)
    moved = Reading(shutil.copytree(data, tmp_path / "moved"), valid_count=40)
    for split, names in {"valid": order[:40], "train": order[40:]}.items():
        assert [key for key in moved.rows if key.startswith(split)] == [
            f"{split}:{name}" for name in names
        ]
    (tmp_path / "moved" / "train" / order[3]).write_bytes(b"")
    spared = Reading(tmp_path / "moved", valid_count=40, max_rejects=1)
    assert sum(key.startswith("valid") for key in spared.rows) == 40
    with pytest.raises(UsageError, match="train has 330 images"):
        Reading(data, valid_count=330)


def test_the_example_and_its_written_spec(examples, convert):
    data = examples / "faces" / "data"
    folder = convert(spec=examples / "faces" / "spec.yaml", valid_count=30)
    counts = {name: split["records"] for name, split in manifest_of(folder)["splits"].items()}
    assert counts == {"train": 300, "valid": 30, "test": 60}
    labels = dict(line.split() for line in (data / "test_labels.txt").read_text().splitlines())
    for record in records_of(folder, "test"):
        name = record["image/filename"][0].decode()
        assert record == {
            "image/encoded": [(data / "test" / name).read_bytes()],
            "image/format": [b"jpeg"],
            "image/height": [32],
            "image/width": [32],
            "image/channels": [3],
            "image/filename": [name.encode()],
            LABEL: [int(labels.pop(name))],
        }
    again = convert(spec=folder / "spec.yaml", unit_bytes=30_000, workers=1)
    assert shard_bytes(again) == shard_bytes(folder)


def test_a_renamed_image_keeps_its_split(tmp_path, convert):
    def contents_of_test(prefix):
        root = write(tmp_path / prefix, {f"{n % 2}/{prefix}{n}.jpg": picture(n) for n in range(30)})
        folder = convert(root, splits="train=0.5,test=0.5", shuffle=True)
        return sorted(record["image/encoded"] for record in records_of(folder, "test"))

    assert contents_of_test("old") == contents_of_test("new")


def test_a_csv_column_keeps_a_group_together_and_an_edit_is_noticed(tmp_path, convert):
    root = write(tmp_path / "scans", [f"{n}.jpg" for n in range(24)])
    table = "path,label,patient\n" + "".join(f"{n}.jpg,{n % 2},{n // 3}\n" for n in range(24))
    spec = {"images": {"labels": str(write(tmp_path, {"scans.csv": table}) / "scans.csv")}}
    options = {"splits": "train=0.5,test=0.5", "split_key": "patient"}
    folder = convert(root, spec, **options)
    train, test = ({r["patient"][0] for r in records_of(folder, s)} for s in ("train", "test"))
    assert not train & test and len(train | test) == 8
    write(tmp_path, {"scans.csv": table.replace("0.jpg,0", "0.jpg,1")})
    with pytest.raises((DataError, UsageError), match="--overwrite"):
        convert(root, spec, output=folder, **options)


def test_constraints_rejects_and_the_rotation_warning(tmp_path, convert):
    files = {f"cat/{n}.jpg": picture(n, exif=rotated(6)) for n in range(2)}
    root = write(tmp_path / "pets", files | {"dog/a.jpg": None, "dog/b.jpg": picture(size=(4, 4))})
    spec = {"features": {"image/height": {"type": "int64", "min": 8}}}
    folder = convert(root, spec, output=root / "out", max_rejects=1, unit_bytes=1)
    assert [(r["file"], r["line"]) for r in rejects_of(folder)] == [(f"{root}/dog/b.jpg", None)]
    [warning] = [each for each in manifest_of(folder)["warnings"] if "EXIF" in each]
    assert "2 of the images" in warning and (folder / "labels.txt").read_text() == "cat\ndog\n"
    turned = convert(root, {"images": {"reencode": {"format": "png", "color": "gray"}}})
    assert not any("EXIF" in each for each in manifest_of(turned)["warnings"])
    assert sorted(record["image/height"][0] for record in records_of(turned)) == [4, 16, 24, 24]
