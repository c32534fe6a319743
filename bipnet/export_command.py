"""`bipnet export`: under the lock, the cheap checks, then the training, and then the bundle."""

import shlex
import shutil
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bipnet import steps
from bipnet.bundle.contents import REPORT, Bundle
from bipnet.bundle.errors import BundleError, RefusedError, SettingsError
from bipnet.bundle.versions import UNFINISHED, find_bundle
from bipnet.bundle.withheld import open_to_serve
from bipnet.configuration import Configuration, StorageSettings
from bipnet.export.settings import JobSettings
from bipnet.ingest.settings import InputSettings
from bipnet.model.settings import TrainingSettings, launched_rank

if TYPE_CHECKING:
    from bipnet.model.run import Run


def run(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.bundle.promotion import sole_export

    models, job = configuration.get(StorageSettings).models, configuration.get(JobSettings)
    if launched_rank():
        if not _is_run(arguments.events):
            steps.assist(
                arguments.events, arguments.items, configuration, _live(models) if job.warm_start else None
            )
        return
    steps.require_modules("onnxruntime", "onnxscript", "faiss")
    steps.require_writable(models)
    with sole_export(models):
        trained = _run_to_export(arguments, configuration, models)
        try:
            # Opened anew, since it may have been rolled back during the training.
            bundle = steps.export(trained, models, _live(models), job)
        except RefusedError:
            shutil.rmtree(models / UNFINISHED, ignore_errors=True)
            raise
        shutil.rmtree(models / UNFINISHED, ignore_errors=True)
    if trained.results is not None:
        print(f"Report: {bundle / REPORT}")
    print(f"{bundle.name} is live. Serve it with: bipnet serve --models {shlex.quote(str(models))}")


def _run_to_export(arguments: Namespace, configuration: Configuration, models: Path) -> "Run":
    from bipnet.export.shrinkage import refuse_shrunken

    job, live = configuration.get(JobSettings), _live(models)
    if _is_run(arguments.events):
        usable = {"models", "force", "keep_versions", "index_above"}
        if unused := ["items"] if arguments.items else sorted(configuration.flags.keys() - usable):
            raise SettingsError(
                f"--{unused[0].replace('_', '-')} cannot change a run that is already trained"
            )
        from bipnet.model.run import Run

        loaded = Run.load(arguments.events[0])
        if live and not job.force:
            refuse_shrunken(loaded.description.data, loaded.freshness, live)
        return loaded

    settings = configuration.get(TrainingSettings)
    log = steps.read(arguments.events, arguments.items, configuration.get(InputSettings))
    if live and not job.force:
        refuse_shrunken(log.sizes, log.freshness, live)
    from bipnet.model.warm_start import WarmStart

    start = WarmStart.of(live, log, settings) if job.warm_start else None
    return steps.train(log, settings, start, models / UNFINISHED)


def _is_run(paths: list[Path]) -> bool:
    from bipnet.ingest.files import holds_parquet

    return len(paths) == 1 and paths[0].is_dir() and not holds_parquet(paths[0])


def _live(models: Path) -> Bundle | None:
    """The demo and a damaged version count as none, so that any export can replace them."""
    with suppress(BundleError):
        if not (live := open_to_serve(find_bundle(models))).manifest.demo:
            return live
    return None
