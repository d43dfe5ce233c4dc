import shutil

import pytest

from recordmill import UsageError
from tests.commands import verify
from tests.oracle import columns_of, singles_of

ROWS = "id,label\n" + "".join(f"{n},{int(n % 4 == 0)}\n" for n in range(4000))


def test_only_train_s_rows_that_meet_the_condition_are_sampled_and_weighted(prepared):
    step = {"sample": {"fraction": 0.25, "where": "label = 0", "weight": "w"}}
    splits = {"splits": "train=0.75,valid=0.25"}
    folder, whole = prepared(ROWS, step, **splits), prepared(ROWS, **splits)
    assert singles_of(folder, "id", "valid") == singles_of(whole, "id", "valid")
    assert set(singles_of(folder, "w", "valid")) == {1}
    kept, before = singles_of(folder, "label"), singles_of(whole, "label")
    assert kept.count(1) == before.count(1)
    assert kept.count(0) == pytest.approx(before.count(0) / 4, rel=0.12)
    assert singles_of(folder, "w") == [1 if label else 4 for label in kept]
    assert verify(folder).dropped == {"sample": len(before) - len(kept)}


def test_the_seed_and_the_place_decide(prepared, write, tmp_path):
    def ids(path, *more, **options):
        return singles_of(prepared(path, {"sample": {"fraction": 0.5}}, *more, **options), "id")

    usual = ids(write(ROWS, "here/a.csv").parent)
    moved = shutil.copytree(tmp_path / "here", tmp_path / "moved/there")
    assert ids(moved, unit_bytes=3000) == ids(moved / "a.csv") == usual != ids(moved, seed=1)
    assert len(ids(moved, {"sample": {"fraction": "50%"}})) == pytest.approx(1000, rel=0.1)
    write(ROWS, "here/more/a.csv")
    both = ids(tmp_path / "here")
    assert both[: len(usual)] == usual != both[len(usual) :]


def test_equal_rows_are_decided_apart(prepared):
    folder = prepared("a\n" + "1\n" * 2000, {"sample": {"fraction": 0.1}})
    assert len(columns_of(folder)["a"]) == pytest.approx(200, rel=0.2)


def test_named_splits(prepared):
    step = {"sample": {"fraction": 0.1, "splits": "valid"}}
    splits = verify(prepared(ROWS, step, splits="train=0.5,valid=0.5")).splits
    assert splits["train"].records > 1900 and splits["valid"].records < 250


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fraction": 0}, "fraction"),
        ({"fraction": 10}, "not a share"),
        ({"fraction": 0.5, "splits": ["trian"]}, 'Did you mean "train"'),
        ({"fraction": 0.5, "weight": "id"}, 'there is a feature "id" already'),
    ],
)
def test_a_refusal(options, cause, prepared):
    with pytest.raises(UsageError, match=cause):
        prepared("id\n1\n", {"sample": options})
