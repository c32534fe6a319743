"""What each command does. Results go to standard output, progress to standard error.

Imports are local: serving must not load torch or DuckDB, and a bad file should be refused before torch loads.
"""

import json
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from bipnet.bundle.contents import REPORT, Bundle
from bipnet.bundle.errors import BundleError, DataError, SettingsError
from bipnet.bundle.versions import LIVE, find_bundle, new_name
from bipnet.bundle.withheld import open_to_serve
from bipnet.configuration import Configuration, ReportSettings, StorageSettings
from bipnet.export.settings import JobSettings
from bipnet.ingest.columns import FEATURES
from bipnet.ingest.settings import NO_COLUMN, InputSettings
from bipnet.model.settings import TrainingSettings
from bipnet.service.settings import ServerSettings

if TYPE_CHECKING:
    from bipnet.ingest.log import Log
    from bipnet.model.run import Run
    from bipnet.model.warm_start import WarmStart

DEMO_SETTINGS = TrainingSettings(max_epochs=3)


def train(arguments: Namespace, configuration: Configuration) -> None:
    out: Path = arguments.out
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SettingsError(f"--out {out} already exists; name a new folder")
    settings = configuration.get(TrainingSettings)
    log = _read(arguments.events, arguments.items, configuration.get(InputSettings))
    _require_writable(out.resolve().parent)
    _train(log, settings).save(out.resolve())
    print(f"Report: {out / REPORT}")
    print(f"Saved {out}. Make it live with: bipnet export {shlex.quote(str(out))}")


def export(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.bundle.promotion import sole_export

    models, job = configuration.get(StorageSettings).models, configuration.get(JobSettings)
    _require("onnxruntime", "onnxscript")
    _require_writable(models)
    with sole_export(models):
        run = _run_to_export(arguments, configuration, models)
        # Opened anew, since it may have been rolled back during the training.
        bundle = _export(run, models, _live(models), job)
    if run.results is not None:
        print(f"Report: {bundle / REPORT}")
    print(f"{bundle.name} is live. Serve it with: bipnet serve --models {shlex.quote(str(models))}")


def _run_to_export(arguments: Namespace, configuration: Configuration, models: Path) -> "Run":
    from bipnet.export.shrinkage import refuse_shrunken
    from bipnet.ingest.tables import PARQUET

    job, live = configuration.get(JobSettings), _live(models)
    if arguments.events.is_dir() and arguments.events.suffix.lower() not in PARQUET:
        usable = {"models", "force", "keep_versions"}
        if unused := ["items"] if arguments.items else sorted(configuration.flags.keys() - usable):
            raise SettingsError(
                f"--{unused[0].replace('_', '-')} cannot change a run that is already trained"
            )
        from bipnet.model.run import Run

        run = Run.load(arguments.events)
        if live and not job.force:
            refuse_shrunken(run.description.data, run.freshness, live)
        return run

    settings = configuration.get(TrainingSettings)
    log = _read(arguments.events, arguments.items, configuration.get(InputSettings))
    if live and not job.force:
        refuse_shrunken(log.sizes, log.freshness, live)
    from bipnet.model.warm_start import WarmStart

    return _train(log, settings, WarmStart.of(live, log, settings) if job.warm_start else None)


def _live(models: Path) -> Bundle | None:
    """A damaged live version counts as none, so that an export can replace it."""
    with suppress(BundleError):
        return open_to_serve(find_bundle(models))
    return None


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
    log = _read(arguments.events, None, configuration.get(InputSettings).model_copy(update=features))
    reports = configuration.get(ReportSettings)
    if reports.model_fields_set:
        _require_writable(reports.reports)
    trial = replay.trial_of(log, bundle.catalogue, bundle.price_levels)
    results = replay.evaluate(recommender.recommend_batch, log, trial, bundle.history)
    results["model_version"] = recommender.version
    print(json.dumps(results) if arguments.json else format_results(results), flush=True)

    page = reports.reports / f"{new_name()}.html"
    subject = f"Scores of {recommender.version} on {arguments.events.name}"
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
        server.serve(models, listener, settings, _announce)


def demo(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.ingest.sample import CREDIT, example_basket, write_sample
    from bipnet.service import server

    folder: Path = arguments.folder
    models, marker, settings = folder / "models", folder / "CREDIT.txt", configuration.get(ServerSettings)
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise SettingsError(f"--folder {folder} holds other files; the demo needs a folder of its own")
    with server.bind(settings) as listener:
        print(CREDIT)
        if not (models / LIVE).exists():
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text(f"{CREDIT}\n", encoding="utf-8")
            _export(_train(_read(*write_sample(folder), InputSettings()), DEMO_SETTINGS), models)

        catalogue = Bundle.open(find_bundle(models)).catalogue
        basket = example_basket(catalogue)
        titles = " and ".join(f'"{catalogue.titles[row]}"' for row in basket)
        body = json.dumps({"items": [catalogue.ids[row] for row in basket], "k": 5})
        key = ' -H "Authorization: Bearer $BIPNET_API_KEY"' if settings.api_key else ""

        def announce(url: str) -> None:
            print(f"\nWhat goes with {titles}? In another terminal:\n")
            print(
                f"curl -s {url}/recommend -H 'Content-Type: application/json'{key} -d {shlex.quote(body)}\n"
            )
            _announce(url)

        server.serve(models, listener, settings, announce)


def _announce(url: str) -> None:
    print(f"Serving on {url} (API docs at {url}/docs). Press Ctrl+C to stop.", flush=True)


def _require(*modules: str) -> None:
    """Finds a missing extra before the training, not after it."""
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)


def _require_writable(folder: Path) -> None:
    """Fails before the long work, not after it."""
    if folder.is_file():
        raise SettingsError(f"{folder} is a file, where a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


def _read(events: Path, items: Path | None, settings: InputSettings) -> "Log":
    from bipnet.ingest.log import read_log

    log = read_log(events, items, settings)
    for report in log.reports:
        print(*report.lines(), sep="\n", file=sys.stderr)
    sessions = log.sessions
    sizes = f"{len(sessions):,} sessions, the longest of {sessions.lengths.max():,} events"
    print(f"{len(log.catalogue):,} items; {sizes}", file=sys.stderr)
    return log


def _train(log: "Log", settings: TrainingSettings, start: "WarmStart | None" = None) -> "Run":
    from bipnet.evaluation.table import format_results
    from bipnet.model import trainer

    if not log.catalogue.available.any():
        raise DataError(f"{log.reports[-1].file}: no item is available, so nothing could be recommended")
    if start:
        print(f"starting from the weights of {start.version}", file=sys.stderr)
    run = trainer.train(log, settings, start)
    metrics = run.description.metrics
    print(f"Trained for {metrics['epochs']} epoch(s). On the newest sessions, before the fit on all data:")
    print(format_results(metrics["validation"]))
    print(f"The ranker is {metrics['ranker']['summary']}.", flush=True)
    return run


def _export(run: "Run", models: Path, live: Bundle | None = None, job: JobSettings | None = None) -> Path:
    from bipnet.export.job import export_run

    print("exporting to ONNX and checking it against PyTorch", file=sys.stderr)
    return export_run(run, models, live, job)
