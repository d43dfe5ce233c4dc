"""Label lists, tables of labels and vocabularies: any bytes are read or clearly refused."""

import shutil

from recordmill import RecordmillError
from recordmill.steps.tokenize.vocabulary import read_vocabulary
from tests.fuzz.direct import read_directly
from tests.fuzz.mutation import text
from tests.sources.images.pictures import picture, write

IMAGES = dict.fromkeys(["train/a.jpg", "train/b é.jpg", "train/sub/c.jpg"], picture())
LABELS = [
    ("train_labels.txt", "# note\na.jpg 7\nb é.jpg\t-1\n\n../train/sub/c.jpg 3.0\n"),
    ("train_labels.txt", 'name,label\r\n"A.JPG","sea lion",\r\nb é ant\r\nsub\\c.jpg;ant\r\n'),
    ("labels.csv", 'path,label,split,w\na.jpg,x,train,1\n"b é.jpg",y,Test,.5\nsub/c,x,train,\n'),
    ("labels.csv", "a.jpg;1;train\nb é.jpg;2;test\ntrain/sub/c.jpg;2;test\n"),
]
ENCODINGS = ["utf-8", "utf-8", "utf-16", "cp1252"]
WORDS = "the\nKöln\n\n'\n\"\nof\n<unk>\n<eos>\n"


def check_labels(rng, folder):
    """Each image is a row or a reject, once."""
    name, content = rng.choice(LABELS)
    shutil.rmtree(root := folder / "input", ignore_errors=True)
    write(root, IMAGES | {name: text(content, rng.choice(ENCODINGS))(rng)})
    spec = {"images": {"labels": str(root / name)}} if name.endswith(".csv") else None
    try:
        result = read_directly(root, spec, format="images")
    except RecordmillError:
        return False
    assert result.ledger.rows_read == len(result.rows) + len(result.rejects)
    assert len(result.rows) + sum(not reject.line for reject in result.rejects) == len(IMAGES)
    return True


def check_vocabulary(rng, folder):
    """No word has two ids, and none spans lines."""
    lines = WORDS.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    (folder / "input").write_bytes(content := text(lines, rng.choice(ENCODINGS))(rng))
    try:
        words = read_vocabulary(content, "input", rng.random() < 0.5).to_pylist()
    except RecordmillError:
        return False
    filled = [word for word in words if word]
    assert len(set(filled)) == len(filled) > 0 and not {"\r", "\n"} & set("".join(words))
    return True
