"""The steps that several commands share, with what they print. Heavy imports wait until they are needed."""

import sys
from contextlib import redirect_stderr
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import SettingsError
from bipnet.configuration import Configuration
from bipnet.export.settings import JobSettings
from bipnet.ingest.settings import InputSettings
from bipnet.model.settings import TrainingSettings

if TYPE_CHECKING:
    from bipnet.ingest.log import Log
    from bipnet.model.run import Run
    from bipnet.model.warm_start import WarmStart


def require_modules(*modules: str) -> None:
    """Finds a missing extra before the training, not after it."""
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)


def require_writable(folder: Path) -> None:
    """Fails before the long work, not after it."""
    if folder.is_file():
        raise SettingsError(f"{folder} is a file, where a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


def read(events: Path | list[Path], items: Path | None, settings: InputSettings) -> "Log":
    from bipnet.ingest.log import read_log

    log = read_log(events, items, settings)
    for report in log.reports:
        print(*report.lines(), sep="\n", file=sys.stderr)
    sessions = log.sessions
    sizes = f"{len(sessions):,} sessions, the longest of {sessions.lengths.max():,} events"
    print(f"{len(log.catalogue):,} items; {sizes}", file=sys.stderr)
    return log


def train(
    log: "Log", settings: TrainingSettings, start: "WarmStart | None" = None, unfinished: Path | None = None
) -> "Run":
    from bipnet.ingest.shape import require_enough

    require_enough(log)  # before PyTorch loads
    from bipnet.evaluation.table import format_results
    from bipnet.model import trainer

    if start:
        print(f"starting from the weights of {start.version}", file=sys.stderr)
    run = trainer.train(log, settings, start, unfinished)
    metrics = run.description.metrics
    print(f"Trained for {metrics['epochs']} epoch(s). On the newest sessions, before the fit on all data:")
    print(format_results(metrics["validation"]))
    print(f"The ranker is {metrics['ranker']['summary']}.", flush=True)
    return run


def assist(
    events: list[Path], items: Path | None, configuration: Configuration, start_from: Bundle | None = None
) -> None:
    """Under `torchrun`, all that a process other than the first does. The first speaks for all."""
    from bipnet.model import trainer
    from bipnet.model.warm_start import WarmStart

    settings = configuration.get(TrainingSettings)
    with redirect_stderr(StringIO()):
        log = read(events, items, configuration.get(InputSettings))
        trainer.assist(log, settings, WarmStart.of(start_from, log, settings))


def export(
    run: "Run", models: Path, live: Bundle | None = None, job: JobSettings | None = None, demo: bool = False
) -> Path:
    from bipnet.export.job import export_run

    print("exporting to ONNX and checking it against PyTorch", file=sys.stderr)
    return export_run(run, models, live, job, demo)


def announce(url: str) -> None:
    print(f"Serving on {url} (a page to try it; API docs at {url}/docs). Press Ctrl+C to stop.", flush=True)
