"""A bar chart of saved results, as plain SVG: one bar for each speed against a peer."""

from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.results import Data

WIDTH, LABEL_WIDTH, LONGEST_BAR = 880, 400, 330
MARGIN, ROW = 20, 24
BAR_COLOR, RULE_COLOR, INK = "#6fb0f0", "#6b7580", "#1f2328"
HEADING = "Speed against each peer, with its range over the rounds; the dashed line is equal speed"


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(content)}</text>'


def bar(title: str, figure: Data, top: int, unit: float) -> Iterator[str]:
    """`unit` is the length that stands for equal speed."""
    low, high = min(figure["rounds"]), max(figure["rounds"])
    left, right = (round(LABEL_WIDTH + unit * each, 1) for each in (low, high))
    size = f'width="{unit * figure["value"]:.1f}" height="16"'
    yield text(LABEL_WIDTH - 8, top + 13, f"{title}, against {figure['peer']}", 'text-anchor="end"')
    yield f'<rect x="{LABEL_WIDTH}" y="{top}" {size} rx="2" fill="{BAR_COLOR}"/>'
    yield f'<path d="M{left} {top + 8}H{right}" stroke="{INK}" stroke-width="2"/>'
    label = f"{figure['value']:.1f}x ({low:.1f} to {high:.1f})"
    yield text(max(right, LABEL_WIDTH + unit) + 6, top + 13, label)


def svg(results: Sequence[Data]) -> str:
    speeds = [(each["title"], own) for each in results for own in each["figures"] if own["peer"]]
    unit = LONGEST_BAR / max([1, *(max(figure["rounds"]) for _, figure in speeds)])
    top = MARGIN + 30
    bottom = top + ROW * len(speeds)
    shapes = [text(MARGIN, MARGIN + 10, HEADING, 'font-size="15"')]
    for number, (title, figure) in enumerate(speeds):
        shapes += bar(title, figure, top + number * ROW, unit)
    rule = f"M{LABEL_WIDTH + unit:.1f} {top - 4}V{bottom - 4}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + MARGIN // 2}" '
            f'role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">',
            f"<title>{escape(HEADING)}</title>",
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            *shapes,
            f'<path d="{rule}" stroke="{RULE_COLOR}" stroke-dasharray="3"/>',
            "</svg>\n",
        ]
    )
