"""A table whose rows are numbered, and each run over two lines."""

from tests.oracle import records_of

SPEC = {"features": {"n": {"type": "int64"}, "text": {"type": "bytes"}}}


def numbered_rows(count, bad=()):
    rows = (f'{"x" if n in bad else n},"line\n{n}"\n' for n in range(count))
    return "n,text\n" + "".join(rows)


def numbers_in(folder, split="train"):
    return [record["n"][0] for record in records_of(folder, split)]
