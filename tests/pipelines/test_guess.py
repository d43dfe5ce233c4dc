"""A table with no spec is converted on a guess. The result is that of a full pass of inference."""

import gzip
import random
import shutil
from contextlib import nullcontext
from unittest.mock import patch

import pytest

import recordmill
from recordmill.pipelines import jobs
from recordmill.schemas.errors import DataError, RecordmillError
from recordmill.transforms.sink import stage
from tests.commands import command
from tests.oracle import manifest_of, singles_of
from tests.sizes import batches_weighing, units_of

# The sample takes a few rows around each seventh of the input, so it never sees the late one.
ROWS, LATE, UNIT_BYTES = 600, 470, 6000
NAMES = ["id", "price", "word", "list", "gaps"]
slow = pytest.mark.external


def rows_of(draw, count=ROWS):
    return [
        {
            "id": str(draw.randrange(1000)),
            "price": f"{draw.random():.3f}",
            "word": draw.choice(["red", "green", "blue"]),
            "list": f'"[{draw.randrange(9)}, {draw.randrange(9)}]"',
            "gaps": draw.choice(["", "7"]),
        }
        for _ in range(count)
    ]


def text_of(rows, names=NAMES, delimiter=","):
    lines = [names, *([row.get(name, "1") for name in names] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines).encode("utf-8", "surrogateescape")


def table(count=1, at=LATE, **cells):
    """`count` rows from `at` on have these cells."""
    rows = rows_of(random.Random(0))
    rows[at : at + count] = [row | cells for row in rows[at : at + count]]
    return text_of(rows)


def among_files(odd):
    """`odd` is one of the two files in ten that the sample passes over."""
    files = {f"{n}.csv": text_of(rows_of(random.Random(n), 60)) for n in range(10)}
    return files | {"3.csv": odd}


def outcome(folder, guesses, options):
    """Every file of the dataset, or else the error; and whether the first job was the only one."""
    out, full_pass = folder / "out", patch.object(jobs, "may_guess", return_value=False)
    shutil.rmtree(out, ignore_errors=True)
    with (
        units_of(UNIT_BYTES),
        nullcontext() if guesses else full_pass,
        patch.object(jobs, "make_job", wraps=jobs.make_job) as made,
    ):
        try:
            recordmill.convert(folder / "in", out, **options)
        except RecordmillError as error:
            assert not list(out.rglob("*"))
            return (type(error), str(error)), made.call_count == 1
    paths = (path for path in out.rglob("*") if path.is_file())
    return {str(path.relative_to(out)): path.read_bytes() for path in paths}, made.call_count == 1


def compare(files, folder, **options):
    """Returns whether the guess stood."""
    for name, content in (files if isinstance(files, dict) else {"a.csv": files}).items():
        (path := folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    expected, _ = outcome(folder, False, options)
    found, has_stood = outcome(folder, True, options)
    assert found == expected
    return has_stood


def case(name, files, *marks, **options):
    return pytest.param(files, options, id=name, marks=marks)


SOME = rows_of(random.Random(1), 60)
LONG = table(ROWS, 0, word="w" * 100)  # more than the head, which shows the encoding
STEPS = [{"filter": "id > 100"}, {"derive": {"double": "price * 2"}}]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        case("split and shuffled", table(), splits={"train": 0.8, "test": 0.2}, shuffle=True),
        case("rare text among numbers", table(id="lots"), max_rejects=1),
        case("a warning about a late row", table() + b"1,0.5,Total,[1],\n"),
        case("compressed", {"a.csv.gz": gzip.compress(table(word="green"))}),
        case("a longer list", table(list='"[1, 2, 3, 4]"'), slow),
        case("a short row", table() + b"1,2\n", slow, max_rejects=1),
        case("steps", table(), slow, spec={"steps": STEPS}, exclude=["word"]),
        case("a footer", table() + b"x,y,z,w,v\n", slow, skip_footer=1),
        case("partitions", {f"day={n}/a.csv": table() for n in range(2)}, slow),
        case("empty files", among_files(b"") | {"5.csv": text_of([])}, slow),
        case("columns in another order", among_files(text_of(SOME, NAMES[::-1])), slow),
    ],
)
def test_a_guess_that_stands_gives_what_inference_does(files, options, tmp_path):
    assert compare(files, tmp_path, **options)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        case("a float among integers", table(id="1.5")),
        case("a leading zero", table(id="007")),
        case("a first gap", table(price=""), max_rejects="1%"),
        case("a column that one file has", among_files(text_of(SOME, [*NAMES, "extra"]))),
        case("a byte of Windows-1252", LONG + b"1,0.5,caf\xe9,[1],\n" + table(), slow),
        case("a bad row", table(id="lots")),
        case("a whole float among integers", table(id="3.0"), slow),
        case("beyond int64", table(id="9" * 20), slow),
        case("text among numbers", table(20, id="lots"), slow, max_rejects=100),
        case("NA", table(id="NA"), slow),
        case("a gap among words", table(word=""), slow),
        case("a float in a list", table(list="[0.5]"), slow),
        case("a list that is cut", table(20, list="[1 ... 9]"), slow),
        case("thousands", table(id='"1,204,500"'), slow),
        case("unsettled marks", table(20, id='"1,204"'), slow),
        case("a column that one file lacks", among_files(text_of(SOME, NAMES[1:])), slow),
        case("another table", among_files(b"x,y\n1,2\n"), slow),
        case("a file without a header", among_files(text_of(SOME).partition(b"\n")[2]), slow),
        case("steps on other types", table(id="007"), slow, spec={"steps": STEPS}),
        case("the end of a stream", {"a.csv.gz": gzip.compress(table(at=599, id="01"))}, slow),
    ],
)
def test_a_late_row_disproves_a_guess(files, options, tmp_path):
    assert not compare(files, tmp_path, **options)


@slow
def test_blocks_that_the_features_would_divide_are_profiled_whole(tmp_path):
    with batches_weighing(5000):
        assert not compare(table(), tmp_path)


ODD_CELLS = [
    *("", "NA", "1.5", "3.0", "007", "1e39", "16777217.0", "9" * 20, "12e45678", "Total", "$5"),
    *("[]", "[0.5]", "[01]", '"1,5"', '"1,204"', '"101,202,303"', '"a\nb"', '"open', "\udce9", "é"),
]


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[slow] * (n > 1)) for n in range(40)])
def test_any_table_gives_what_inference_does(seed, tmp_path):
    draw, files = random.Random(seed), {}
    for number in range(draw.choice([1, 1, 3, 12])):
        rows = rows_of(draw, draw.choice([20, 100, 400]))
        for _ in range(draw.choice([0, 0, 1, 2])):
            at, cell = draw.choice([0, -1, draw.randrange(len(rows))]), draw.choice(ODD_CELLS)
            name = draw.choice([*NAMES, "word", "word"])
            for row in rows[at:][: draw.choice([1, 1, 8])]:
                row[name] = cell
        is_packed = draw.random() < 0.2
        content = text_of(rows, draw.choice([NAMES] * 9 + [NAMES[::-1], [*NAMES, ""]]))
        files[f"{number}.csv" + ".gz" * is_packed] = [bytes, gzip.compress][is_packed](content)
    compare(files, tmp_path, max_rejects=10_000, shuffle=draw.random() < 0.5)


def failing_in_unit(number):
    """As a fault of the machine would, it leaves what was staged."""
    usual = stage.stage

    def fail(batch, *arguments):
        if batch.position.unit == number:
            raise MemoryError("out of memory")
        return usual(batch, *arguments)

    return patch.object(stage, "stage", fail)


@pytest.mark.parametrize(("cell", "is_kept"), [("7", True), ("007", False)])
def test_a_rerun_keeps_work_only_if_its_guess_was_right(cell, is_kept, write, tmp_path):
    arguments = "convert", write(table(id=cell)), "-o", (out := tmp_path / "out"), "--workers=1"
    with units_of(UNIT_BYTES // 2):
        with failing_in_unit(2), pytest.raises(MemoryError):
            command(*arguments)
        assert list(out.rglob("*.receipt"))
        assert ("resuming" in command(*arguments).err) == is_kept
    ids = singles_of(out, "id")
    assert ids[LATE] == (7 if is_kept else b"007") and len(set(map(type, ids))) == 1
    assert manifest_of(out)["rows_read"] == ROWS and not (out / ".staging").exists()


def test_an_old_dataset_outlasts_a_guess_that_falls(write, convert):
    out = convert(write(table()), unit_bytes=UNIT_BYTES)
    before = manifest_of(out)
    with pytest.raises(DataError, match="has no column in common"):
        paths = [write(content, name) for name, content in among_files(b"x,y\n1,2\n").items()]
        convert(paths, output=out, unit_bytes=UNIT_BYTES, overwrite=True)
    assert manifest_of(out) == before


def test_a_function_of_the_users_sees_no_guess(write, convert):
    seen = write("", "seen.txt")
    function = f"def see(batch):\n    print(batch.rows['id'].type, file=open('{seen}', 'a'))\n"
    spec = {"steps": [{"python": f"{write(function + '    return batch', 'own.py')}:see"}]}
    convert(write(table(id="007")), spec, unit_bytes=UNIT_BYTES)
    assert set(seen.read_text().split()) == {"large_binary"}
