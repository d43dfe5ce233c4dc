"""Saved results as Markdown, for the terminal and for the marked places of docs/benchmarks.md."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from statistics import median

from benchmarks.chart import svg
from benchmarks.results import Data
from benchmarks.suite import named

CHART = "images/benchmarks.svg"
MARKED = re.compile(r"(<!-- (chart|figures|runs): ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def figure_row(title: str, figure: Data) -> list[str]:
    def shown(value: float) -> str:
        return f"{value:.2f}" if figure["unit"] else str(value)

    spread = f"{shown(min(figure['rounds']))} to {shown(max(figure['rounds']))}"
    verdict = {True: "met", False: "**missed**", None: ""}[figure["met"]]
    value = shown(figure["value"]) + figure["unit"]
    return [title, figure["label"], value, spread, figure["target"], verdict]


def run_row(run: Data) -> list[str]:
    size, seconds = run["input_bytes"], run["seconds"]
    return [
        f"{run['input']}, " + (f"{size / 1e6:,.0f} MB" if size > 1e6 else f"{size / 1e3:.0f} kB"),
        run["program"],
        f"{run['written']['records']:,}" if run["written"]["records"] else "",
        f"{median(seconds):.2f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}",
        f"{max(run['memory']) / 1e6:,.0f}",
    ]


def setting(result: Data) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    rounds, scale = len(result["runs"][0]["seconds"]), result["scale"]
    warning = f" Scale {scale:g}: the titles and targets are for scale 1." if scale != 1 else ""
    return f"Measured in {rounds} rounds on {result['machine']}, with {versions}.{warning}"


def figures(results: Sequence[Data], told: Collection[str] = ()) -> str:
    """With the setting in which they were measured, unless that is `told` already."""
    rows = (figure_row(each["title"], figure) for each in results for figure in each["figures"])
    notes = [f"- **{each['title']}.** {each['note']}" for each in results if each["note"]]
    parts = [table(["work", "figure", "measured", "range", "target", ""], rows), "\n".join(notes)]
    settings = [*dict.fromkeys(map(setting, results))]
    return "\n\n".join(filter(None, parts if settings == [*told] else parts + settings))


def runs(results: Sequence[Data]) -> str:
    """A run that benchmarks shared is listed once."""
    rows = dict.fromkeys(tuple(run_row(run)) for each in results for run in each["runs"])
    return table(["input", "program", "records", "median s", "range", "peak MB"], map(list, rows))


def publish(saved: dict[str, Data], page: Path) -> None:
    """Rewrite each place such as `<!-- figures: clicks shapes -->` that has a saved result."""
    told: list[str] = []  # the setting of the table above

    def rewritten(place: re.Match[str]) -> str:
        start, kind, names, end = place.groups()
        wanted = list(named(names.split()))
        results = [saved[name] for name in wanted if name in saved]
        if not results:
            return place[0]
        if kind == "chart":
            (page.parent / CHART).parent.mkdir(exist_ok=True)
            (page.parent / CHART).write_text(svg(results))
            return f"{start}\n![recordmill's speed against each peer]({CHART})\n\n{end}"
        text = runs(results) if kind == "runs" else figures(results, told)
        told[:] = dict.fromkeys(map(setting, results))
        missing = ", ".join(f"`{name}`" for name in wanted if name not in saved)
        if missing and kind == "figures":
            text += f"\n\nThese were not measured: {missing}."
        return f"{start}\n{text}\n\n{end}"

    page.write_text(MARKED.sub(rewritten, page.read_text()))
