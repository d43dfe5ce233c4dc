import base64
import io
import json
import math
import re

import numpy as np
import pytest
from PIL import Image

from recordmill.quality.report.cards import card_of
from recordmill.quality.report.charts import HEIGHT, lines, percent
from recordmill.quality.report.rejects import causes_of
from recordmill.quality.report.samples import sample_of
from tests.quality.statistics.folding import summary_of


def card(*columns, words=()):
    splits = {f"split{number}": {"x": column} for number, column in enumerate(columns)}
    return card_of("x", summary_of(splits), words)


def heights(path):
    return [int(height) for height in re.findall(r"v-(\d+)", path)]


def test_bars_are_shares_of_each_split_on_one_scale():
    (chart,) = card([*range(10)] * 100, [0, 0, 0, 9]).charts
    assert [heights(path) for path in chart.paths] == [[13] * 10, [HEIGHT, 33]]
    assert (chart.ticks[0], chart.ticks[-1], chart.peak) == ("0", "9", "75%")


def test_an_outlier_does_not_flatten_the_chart():
    drawn = card([*np.linspace(0, 1, 1000), 1e9])
    assert len(heights(drawn.charts[0].paths[0])) == 24
    assert drawn.charts[0].ticks[-1].startswith("≥ ")
    assert dict(drawn.rows)["max"] == ["1000000000"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column",
    [
        [-(2**63), 2**63 - 1, *range(10)],
        [2**63 - n for n in range(1, 100)],
        [-3e38, 3e38, *np.linspace(0, 1, 10)],
        [n * 2.0**-149 for n in range(12)],
        [0.0] * 5000 + [n / 7 for n in range(12)],
    ],
)
def test_extreme_values_are_drawn(column):
    assert max(heights(card(column).charts[0].paths[0])) == HEIGHT


def test_a_split_without_values_gets_empty_cells():
    drawn = card([[1.0, math.nan], [2.0]], [None, None, [math.nan]])
    rows = dict(drawn.rows)
    assert (rows["missing"], rows["mean"], rows["NaN"]) == (
        ["0%", "66.7%"],
        ["1.5", ""],
        ["1", "1"],
    )


def test_estimates_are_marked():
    drawn = card(np.arange(9000))
    rows = dict(drawn.rows)
    assert drawn.charts[0].is_estimate and rows["median"][0][0] == rows["distinct"][0][0] == "≈"
    assert rows["max"] == ["8999"]


def test_a_small_share_is_not_shown_as_none():
    assert [*map(percent, [0, 1e-6, 0.5, 1 - 1e-6, 1])] == ["0%", "<0.1%", "50%", ">99.9%", "100%"]


def test_token_ids_are_shown_as_words():
    words = ["the", "film"]
    assert [label for label, *_ in card([[1, 1, 0]], words=words).charts[0].rows] == ["film", "the"]
    sample = sample_of("train", {"token_id": [[0], [1], [7]]}, {"token_id": words})
    assert sample.cells == {"token_id": "the film #7"}


def test_a_window_is_plotted_with_its_target():
    sample = sample_of("train", {"history": [1.0, 2.0], "target": [3]}, {})
    assert sample.plots == [["M0 90L240 50L240 50", "M480 10L480 10"]]
    assert lines([math.nan, math.nan]) == [""]


@pytest.mark.parametrize(("mode", "level"), [("L", 128), ("I;16", 128 * 256)])
def test_thumbnails(mode, level):
    content = io.BytesIO()
    Image.new(mode, (800, 400), level).save(content, "PNG")
    picture = sample_of("train", {"photo": [content.getvalue()]}, {}).picture
    small = Image.open(io.BytesIO(base64.b64decode(picture)))
    assert (small.size, small.getpixel((5, 5))) == ((192, 96), (128, 128, 128))
    assert sample_of("train", {"photo": [content.getvalue()[:60]]}, {}).picture is None


def test_text_that_starts_like_an_image_stays_text():
    sample = sample_of("train", {"make": [b"BMW"]}, {})
    assert (sample.picture, sample.cells) == (None, {"make": "BMW"})


def test_rejects_are_grouped_by_field_and_cause():
    reasons = [("a", f'"x\\"{n}" is not int64') for n in range(5)]
    reasons += [("a", "-1.5 is below 0"), ("a", "-2,000 is below 0"), ("b", '"y" is not int64')]
    causes = causes_of(
        json.dumps({"file": "f", "line": 1, "field": field, "reason": reason, "raw": ""}).encode()
        for field, reason in reasons
    )
    assert [(each.field_name, each.reason, each.count, len(each.samples)) for each in causes] == [
        ("a", "… is not int64", 5, 3),
        ("a", "… is below …", 2, 2),
        ("b", '"y" is not int64', 1, 1),
    ]
