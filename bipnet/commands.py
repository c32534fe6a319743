"""What each command does. Results go to standard output, progress to standard error.

Imports are local: serving must not load torch or DuckDB, and a bad file should be refused before torch loads.
"""

import json
import shlex
import shutil
import signal
import sys
from argparse import Namespace
from io import TextIOWrapper
from pathlib import Path

from bipnet import steps
from bipnet.bundle.contents import REPORT, Bundle
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.versions import UNFINISHED, find_bundle, new_name
from bipnet.configuration import Configuration, ReportSettings, StorageSettings
from bipnet.ingest.columns import FEATURES
from bipnet.ingest.settings import NO_COLUMN, InputSettings
from bipnet.model.settings import TrainingSettings, launched_rank
from bipnet.service.settings import ServerSettings


def train(arguments: Namespace, configuration: Configuration) -> None:
    if launched_rank():
        steps.assist(arguments.events, arguments.items, configuration)
        return
    out: Path = arguments.out
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SettingsError(f"--out {out} already exists; name a new folder")
    settings = configuration.get(TrainingSettings)
    log = steps.read(arguments.events, arguments.items, configuration.get(InputSettings))
    steps.require_writable(out.resolve().parent)
    unfinished = out.resolve().with_name(f".{out.resolve().name}{UNFINISHED}")
    steps.train(log, settings, None, unfinished).save(out.resolve())
    shutil.rmtree(unfinished, ignore_errors=True)
    print(f"Report: {out / REPORT}")
    print(f"Saved {out}. Make it live with: bipnet export {shlex.quote(str(out))}")


def inspect(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.ingest import shape
    from bipnet.ingest.log import read_log

    log = read_log(arguments.events, arguments.items, configuration.get(InputSettings))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` is no error
    measured, shortfall = shape.measure(log), shape.shortfall(log)
    if arguments.json:
        reports = dict(zip(("events", "items"), (each.as_json() for each in log.reports), strict=False))
        print(json.dumps({"items": None} | reports | {"shape": measured, "shortfall": shortfall}))
        return
    if isinstance(sys.stdout, TextIOWrapper):  # the examples are a shop's text, in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    lines = [line for report in log.reports for line in report.lines()]
    print(*lines, "", *shape.describe(measured), "", shortfall or "This is enough to train on.", sep="\n")


def recommend(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet import batch_command

    batch_command.run(arguments, configuration)


def export(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet import export_command

    export_command.run(arguments, configuration)


def models(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet import model_commands

    model_commands.run(arguments, configuration.get(StorageSettings).models)


def evaluate(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.evaluation import replay
    from bipnet.evaluation.report import write_report
    from bipnet.evaluation.table import format_results
    from bipnet.service.recommender import Recommender

    bundle = Bundle.open(find_bundle(configuration.get(StorageSettings).models))
    recommender = Recommender(bundle)
    # Features come from the bundle, so a test log's own cannot be at fault.
    features = {f"{role}_column": NO_COLUMN for role in (*FEATURES, "available")}
    log = steps.read(arguments.events, None, configuration.get(InputSettings).model_copy(update=features))
    reports = configuration.get(ReportSettings)
    if reports.model_fields_set:
        steps.require_writable(reports.reports)
    trial = replay.trial_of(log, bundle.catalogue, bundle.price_levels)
    results = replay.evaluate(recommender.recommend_batch, log, trial, bundle.history)
    results["model_version"] = recommender.version
    print(json.dumps(results) if arguments.json else format_results(results), flush=True)

    page = reports.reports / f"{new_name()}.html"
    subject = f"Scores of {recommender.version} on {Path(log.reports[0].file).name}"
    try:
        reports.reports.mkdir(parents=True, exist_ok=True)
        write_report(page, subject, results, bundle.manifest, bundle.catalogue, bundle.price_levels)
    except OSError as error:
        if reports.model_fields_set:
            raise
        # The scores are out; a read-only working folder should not fail the command.
        print(
            f"No report was written ({page}: {error.strerror}); name a folder with --reports", file=sys.stderr
        )
    else:
        print(f"Report: {page} (and .json)", file=sys.stderr)


def serve(_: Namespace, configuration: Configuration) -> None:
    from bipnet.service import server

    models, settings = configuration.get(StorageSettings).models, configuration.get(ServerSettings)
    with server.bind(settings) as listener:
        server.serve(models, listener, settings, steps.announce)


def check(_: Namespace, configuration: Configuration) -> None:
    from bipnet import check_command

    check_command.run(configuration)


def demo(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet import demo_command

    demo_command.run(arguments, configuration)
