import pytest

import recordmill
from recordmill import UsageError
from tests.oracle import columns_of, rejects_of
from tests.sizes import parts_of


def test_a_real_file_agrees_with_a_loop(shared_data, prepared):
    path = shared_data / "libsvm/heart_scale"
    expected = []
    for line in path.read_text().splitlines():
        pairs = dict(token.split(":") for token in line.split()[1:])
        expected.append([pytest.approx(float(pairs.get(str(n), 0))) for n in range(1, 14)])
    with parts_of(1000):
        folder = prepared(path, {"dense": {"name": "x", "size": 13}})
    assert columns_of(folder)["x"] == expected and set(columns_of(folder)) == {"label", "x"}
    assert recordmill.load(folder).feature_spec()["x"].shape == (13,)


def test_a_row_that_does_not_fit_is_a_reject(prepared):
    pairs = [([2, 0], [5, 6]), ([3], [1]), ([-1], [1]), ([1, 0, 1], [1, 2, 3]), ([1], []), ([], [])]
    step = {"dense": {"name": "at", "size": 3, "first_index": 0, "ids": "at", "values": "n"}}
    with parts_of(50):
        folder = prepared([{"at": at, "n": n} for at, n in pairs], step, max_rejects=4)
    assert columns_of(folder) == {"at": [[6, 0, 5], [0, 0, 0]]}
    causes = ["3 is not from 0 to 2", "first_index: -1", "1 stands twice", "at has 1 item, and n"]
    for line, (reject, cause) in enumerate(zip(rejects_of(folder), causes, strict=True), 2):
        assert reject["line"] == line and cause in reject["reason"]


def test_the_pair_must_be_lists_of_numbers(prepared):
    with pytest.raises(UsageError, match='"ids" is not a list of int64'):
        prepared([{"ids": 1, "values": [1]}], {"dense": {"name": "x", "size": 3}})
