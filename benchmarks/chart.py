"""A bar chart of saved results, as plain SVG: one panel for each benchmark that has a peer."""

from collections.abc import Iterator
from html import escape

from benchmarks.report import Data
from benchmarks.runs import IMPORT_BEAM, OURS

PANEL_WIDTH, LABEL_WIDTH, LONGEST_BAR = 440, 135, 195
MARGIN, ROW = 20, 22
OUR_COLOR, PEER_COLOR, INK = "#0b6bcb", "#aab3bd", "#1f2328"


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(content)}</text>'


def bars_of(benchmark: Data, data: Data) -> list[Data]:
    """The first of recordmill's runs and all its peers, the quickest first."""
    runs = [data["runs"][key] for key in benchmark["runs"] if key != IMPORT_BEAM.key]
    peers = [run for run in runs if not run["program"].startswith(OURS)]
    ours = next(run for run in runs if run not in peers) | {"program": OURS}
    return sorted([ours, *peers], key=lambda run: run["seconds"])


def panel(title: str, bars: list[Data], left: int, top: int) -> Iterator[str]:
    ours = next(bar for bar in bars if bar["program"] == OURS)
    heading = f"{title}: {ours['written']['records']:,} records"
    yield text(left, top + 14, heading, 'font-weight="600"')
    for number, bar in enumerate(bars, 1):
        x, y = left + LABEL_WIDTH, top + number * ROW
        width = round(max(1, LONGEST_BAR * bar["seconds"] / bars[-1]["seconds"]), 1)
        color = OUR_COLOR if bar is ours else PEER_COLOR
        ratio = "" if bar is ours else f" ({bar['seconds'] / ours['seconds']:.1f}x)"
        yield text(x - 8, y + 13, bar["program"], 'text-anchor="end"')
        yield f'<rect x="{x}" y="{y}" width="{width}" height="16" rx="2" fill="{color}"/>'
        yield text(x + width + 6, y + 13, f"{bar['seconds']:.1f} s{ratio}")


def svg(data: Data) -> str:
    panels = [(each["title"], bars_of(each, data)) for each in data["benchmarks"].values()]
    panels = [(title, bars) for title, bars in panels if len(bars) > 1]
    heading = f"Seconds for the whole process; shorter is better ({data['machine']})"
    shapes, top = [text(MARGIN, MARGIN + 10, heading, 'font-size="15"')], MARGIN + 30
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        for column, (title, bars) in enumerate(pair):
            shapes += panel(title, bars, MARGIN + column * PANEL_WIDTH, top)
        top += ROW * (1 + max(len(bars) for _, bars in pair)) + 14
    size = f"{2 * (PANEL_WIDTH + MARGIN)} {top + MARGIN // 2}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" role="img" '
            f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}">',
            f"<title>{escape(heading)}</title>",
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
