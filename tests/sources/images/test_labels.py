"""Label files whose labels would silently become class names, or floats."""

import pytest

from recordmill import UsageError
from tests.reading import read_all
from tests.sources.images.pictures import write


def labels_of(folder, text):
    write(folder, {"train/a.jpg": None, "train/b c.jpg": None, "train_labels.txt": text})
    result = read_all(folder)
    names = map(bytes.decode, result.column("image/filename"))
    return dict(zip(names, result.column("image/class/label"), strict=True)), result.rejects


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg,7,\nb c.jpg,3,\n",
        "a.jpg;7;;\r\nb c.jpg;3;;\r\n;;;\r\n",
        '"a.jpg","7",""\n"b c.jpg","3",""\n',
        "a.jpg|7\nb c.jpg|3\n",
        "a,7\nb c.jpg,3\n",
        "a.jpg 7  # blurred\nb c.jpg 3\n",
    ],
)
def test_integer_labels_stay_as_they_are(tmp_path, text):
    assert labels_of(tmp_path, text) == ({"a.jpg": 7, "b c.jpg": 3}, [])


@pytest.mark.parametrize(("odd", "reason"), [("NA", "missing"), ("9" * 20, "too large for int64")])
def test_a_gap_or_a_huge_label_is_a_reject_and_changes_no_other(tmp_path, odd, reason):
    labels, [reject] = labels_of(tmp_path, f"a.jpg {2**63 - 1}\nb c.jpg {odd}\n")
    assert labels == {"a.jpg": 2**63 - 1} and reason in reject.reason


@pytest.mark.parametrize("text", ["", ",,\n", "sep=;\n"])
def test_a_table_with_no_rows(tmp_path, text):
    write(tmp_path, {"a.jpg": None, "labels.csv": text})
    with pytest.raises(UsageError, match="labels.csv is empty"):
        read_all(tmp_path, {"images": {"labels": str(tmp_path / "labels.csv")}})
