"""`armwise demo`."""

import signal
import sys
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from armwise_service.cli.output import JsonFlag, print_json, progress

app = typer.Typer()


@app.command()
def demo(
    users: Annotated[
        int, typer.Option(min=100, max=1_000_000, help="How many shoppers to simulate.")
    ] = 20_000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same shop.")] = 1,
    out: Annotated[Path, typer.Option(help="Folder for the report.")] = Path("armwise-demo"),
    holdout: Annotated[
        bool, typer.Option("--holdout", metavar="", help="Add an arm with no list.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--keep", metavar="", help="Go on serving the API and the console.")
    ] = False,
    bind: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to listen. Default: a free port.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole job on a simulated shop, and show the report beside the truth."""
    from armwise.render.console import make_console
    from armwise.render.folder import write_folder
    from armwise.render.terminal import print_report
    from armwise_service.demo.comparison import beside_truth, comparison_table
    from armwise_service.demo.scenario import DemoScenario
    from armwise_service.demo.start_to_report import DemoRun

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # unwind, to stop what was started
    with ExitStack() as cleanup:
        with progress("Training the recommenders") as step:
            scenario = DemoScenario(seed, users, datetime.now(UTC), holdout=holdout)
            step("Starting the service")
            run = cleanup.enter_context(DemoRun.started(scenario, bind))
            step("Sending weeks of history")
            summary = run.play()
            step("Computing the report")
            report = run.report()
            comparisons = beside_truth(report, scenario.truth())
            write_folder([report], out)
            step("Going on to the next test")
            run.go_on_to_the_next_test(report)

        if as_json:
            print_json({"report": report, "truth": comparisons, "stages": run.stages})
        else:
            console = make_console()
            console.print(f"{summary}\n")
            print_report(report, console)
            console.print("\nThe shop is simulated, so the true effects are known:")
            console.print(comparison_table(comparisons))
            console.print("About one interval in twenty is meant to miss.")
            console.print("\nThe app only ever asks for its placement. The lists that it got:")
            for stage in run.stages:
                console.print(f"  {stage}")
            console.print(
                f"\nThe full report: {out.resolve() / f'{report.experiment}.html'}", soft_wrap=True
            )
        if keep:
            print(run.directions(), file=sys.stderr if as_json else sys.stdout, flush=True)
            with suppress(KeyboardInterrupt):
                run.keep_visiting()
