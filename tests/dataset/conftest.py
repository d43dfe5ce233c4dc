import pytest

from tests.tf_records import COUNT, converted, example, table_row


@pytest.fixture(scope="module", params=["none", "gzip"])
def table(request, tmp_path_factory):
    """A dataset in three shards, in a folder whose name TensorFlow could take for a glob."""
    payloads = [example(table_row(number)) for number in range(COUNT)]
    folder = tmp_path_factory.mktemp("a [bracket]")
    return converted(folder, payloads, num_shards=3, compression=request.param)
