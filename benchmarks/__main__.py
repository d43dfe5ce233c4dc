from collections.abc import Iterable
from pathlib import Path

import click

from benchmarks import report, results, timing
from benchmarks.figures import Benchmark
from benchmarks.inputs import ROOT
from benchmarks.measure import Failed
from benchmarks.runs import Run, environment
from benchmarks.suite import groups, named, runs_in, sharing_runs

GROUPS = groups()
NAMES = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
LISTING = "\n\n".join(f"{name}: {', '.join(group)}" for name, group in GROUPS.items())
HOME = ROOT / ".build" / "bench"
PAGE = ROOT / "docs" / "benchmarks.md"
PATH = click.Path(path_type=Path, resolve_path=True)


@click.command(epilog=f"NAMES are groups or their benchmarks; headline by default.\n\n{LISTING}")
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAMES]...")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Of the rows.")
@click.option(
    "--repeat",
    type=click.IntRange(min=timing.LEAST_ROUNDS),
    default=timing.LEAST_ROUNDS,
    show_default=True,
    help="Rounds, in each of which every program runs once.",
)
@click.option("--warm-up/--no-warm-up", default=True, help="Run each on a small input first.")
@click.option("--before", type=PATH, help="An older checkout, to time first jobs against.")
@click.option("--home", type=PATH, default=HOME, help="For inputs and outputs; .build/bench.")
@click.option("--json", "saved", type=PATH, help="The results; results-SCALE.json in --home.")
@click.option("--generate", is_flag=True, help="Time nothing; generate the inputs.")
@click.option("--publish", is_flag=True, help="Time nothing; put the saved results in the docs.")
def main(
    names: tuple[str, ...],
    scale: float,
    repeat: int,
    warm_up: bool,
    before: Path | None,
    home: Path,
    saved: Path | None,
    generate: bool,
    publish: bool,
) -> None:
    """Time recordmill and its peers as whole processes, and check that their records agree.

    Each benchmark's results are saved as soon as it ends, beside those of earlier calls. A missed
    target is shown, and is no error.
    """
    saved = saved or home / f"results-{scale:g}.json"
    chosen = named(list(names) or ["headline"], before)
    if publish:
        write_page(saved)
    elif generate:
        for run in runs_in(chosen):
            run.input.folder(home, scale)
    else:
        check_installed(runs_in(chosen))
        time_benchmarks(chosen, home, scale, repeat, warm_up, saved)


def write_page(saved: Path) -> None:
    if not (found := results.load(saved)):
        raise click.ClickException(f"{saved} holds no results. Run the benchmarks first.")
    report.publish(found, PAGE)
    for name, result in found.items():
        click.echo(f"{name}: measured at commit {result['commit']}")


def check_installed(runs: Iterable[Run]) -> None:
    for run in runs:
        if run.package and not (environment(run.package) / "installed").exists():
            raise click.ClickException(f"{run.program} is not installed. Run `make bench-peers`.")
        # Python would otherwise find the installed recordmill, and time it against itself.
        if not (run.checkout / "recordmill" / "__main__.py").exists():
            raise click.ClickException(f"{run.checkout} is not a checkout of recordmill.")


def time_benchmarks(
    chosen: dict[str, Benchmark], home: Path, scale: float, repeat: int, warm_up: bool, saved: Path
) -> None:
    """One that fails does not stop the others."""
    measured: dict[str, results.Data] = {}
    for together in sharing_runs(chosen):
        runs = runs_in(together)
        try:
            timing.warm_up(runs if warm_up else [], home, scale)
            rounds = timing.time_rounds(runs, home, scale, repeat)
        except Failed as failure:
            click.echo(f"error: {failure}", err=True)
            continue
        new = {name: results.summary(each, rounds, scale) for name, each in together.items()}
        results.save(saved, new)
        measured |= new
    if found := [measured[name] for name in chosen if name in measured]:
        click.echo(f"{report.figures(found)}\n\n{report.runs(found)}\n")
    if failed := [name for name in chosen if name not in measured]:
        raise click.ClickException(f"These failed, for the reasons above: {', '.join(failed)}.")
    click.echo("All programs wrote the same records from the same rows.")


if __name__ == "__main__":
    main()
