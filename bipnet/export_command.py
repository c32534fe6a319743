"""`bipnet export`: under the lock, the cheap checks, then the training, and then the bundle."""

import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bipnet import steps
from bipnet.bundle.contents import REPORT, Bundle
from bipnet.bundle.errors import BundleError, SettingsError
from bipnet.bundle.versions import find_bundle
from bipnet.bundle.withheld import open_to_serve
from bipnet.configuration import Configuration, StorageSettings
from bipnet.export.settings import JobSettings
from bipnet.ingest.settings import InputSettings
from bipnet.model.settings import TrainingSettings

if TYPE_CHECKING:
    from bipnet.model.run import Run


def run(arguments: Namespace, configuration: Configuration) -> None:
    from bipnet.bundle.promotion import sole_export

    models, job = configuration.get(StorageSettings).models, configuration.get(JobSettings)
    steps.require_modules("onnxruntime", "onnxscript")
    steps.require_writable(models)
    with sole_export(models):
        trained = _run_to_export(arguments, configuration, models)
        # Opened anew, since it may have been rolled back during the training.
        bundle = steps.export(trained, models, _live(models), job)
    if trained.results is not None:
        print(f"Report: {bundle / REPORT}")
    print(f"{bundle.name} is live. Serve it with: bipnet serve --models {shlex.quote(str(models))}")


def _run_to_export(arguments: Namespace, configuration: Configuration, models: Path) -> "Run":
    from bipnet.export.shrinkage import refuse_shrunken
    from bipnet.ingest.files import holds_parquet

    job, live = configuration.get(JobSettings), _live(models)
    first, *others = arguments.events
    if not others and first.is_dir() and not holds_parquet(first):
        usable = {"models", "force", "keep_versions"}
        if unused := ["items"] if arguments.items else sorted(configuration.flags.keys() - usable):
            raise SettingsError(
                f"--{unused[0].replace('_', '-')} cannot change a run that is already trained"
            )
        from bipnet.model.run import Run

        loaded = Run.load(first)
        if live and not job.force:
            refuse_shrunken(loaded.description.data, loaded.freshness, live)
        return loaded

    settings = configuration.get(TrainingSettings)
    log = steps.read(arguments.events, arguments.items, configuration.get(InputSettings))
    if live and not job.force:
        refuse_shrunken(log.sizes, log.freshness, live)
    from bipnet.model.warm_start import WarmStart

    return steps.train(log, settings, WarmStart.of(live, log, settings) if job.warm_start else None)


def _live(models: Path) -> Bundle | None:
    """A damaged live version counts as none, so that an export can replace it."""
    with suppress(BundleError):
        return open_to_serve(find_bundle(models))
    return None
