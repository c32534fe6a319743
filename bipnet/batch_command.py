"""`bipnet recommend`: a file of sessions in, a file of recommendations out."""

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from bipnet import steps
from bipnet.batch_output import check_name, writing
from bipnet.batch_scoring import Scorer, request_of, score_in_workers
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.versions import find_bundle
from bipnet.configuration import Configuration, StorageSettings
from bipnet.ingest.columns import FEATURES
from bipnet.ingest.files import find_files
from bipnet.ingest.report import such_as
from bipnet.ingest.settings import NO_COLUMN, InputSettings
from bipnet.ingest.stream import stream_sessions
from bipnet.service.settings import BatchSettings


def run(arguments: Namespace, configuration: Configuration) -> None:
    out: Path = arguments.out
    settings = configuration.get(BatchSettings)
    bundle = find_bundle(configuration.get(StorageSettings).models)
    if out.is_dir() or (out.exists() and any(map(out.samefile, find_files(arguments.events)))):
        raise SettingsError(f"--out {out} is a folder or one of the files to read; name another file")
    check_name(out)
    request_of(settings)  # a mistake should not wait for the reading
    steps.require_writable(out.absolute().parent)
    unused = dict.fromkeys(("title_column", "available_column"), NO_COLUMN)
    reading = configuration.get(InputSettings).model_copy(update=unused)
    # A settings file that export shares may name columns of the item file.
    excused = [role for role in FEATURES if f"{role}_column" not in configuration.flags]

    totals, example = Counter[str](), None
    with writing(out) as write, stream_sessions(arguments.events, reading, excused) as stream:
        print(*stream.report.lines(), sep="\n", file=sys.stderr)
        scorer = Scorer(bundle, settings, out)  # only now, when the reading has given its memory back
        pages = (
            map(scorer.score, stream)
            if settings.workers == 1
            else score_in_workers(stream, bundle, settings, out)
        )
        with tqdm(total=stream.count, desc="recommending", unit="session", mininterval=1) as progress:
            for page in pages:
                write(page.lines)
                progress.update(page.sessions)
                totals.update(popular=page.popular, empty=page.empty, unknown=len(page.unknown))
                example = example or next(iter(page.unknown), None)
    for count, what in (
        (
            totals["unknown"],
            f"item(s) of the sessions are unknown to the model and were skipped{such_as(example)}",
        ),
        (totals["popular"], "session(s) have no known item and got popular items"),
        (totals["empty"], "session(s) have no rows, since no item was eligible"),
    ):
        if count:
            print(f"{count:,} {what}", file=sys.stderr)
    print(f"Wrote recommendations for {stream.count - totals['empty']:,} sessions to {out}")
