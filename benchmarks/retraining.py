"""Plays four nights of a growing log, with warm starts and without, through the promotion gate."""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import BIPNET, measure, parser, write_sessions
from bipnet.ingest.log import read_log

SHARES = (0.91, 0.94, 0.97, 1)


def play(data: Path, work: Path) -> None:
    log, nights = read_log(data / "train.csv.gz"), []
    for share in SHARES:
        sessions, _ = log.sessions.split(round(len(log.sessions) * (1 - share)))
        nights.append(write_sessions(work / f"{share}.csv", sessions, log.catalogue.ids))

    def export(events: Path, models: str, *flags: str) -> float:
        files = events, "--items", data / "items.csv.gz"
        return measure("export", *files, "--models", work / models, *flags).seconds

    for events in nights[:-1]:
        export(events, "warm", "--warm-start")
    shutil.copytree(work / "warm", work / "scratch")
    for models, flags in (("warm", ["--warm-start"]), ("scratch", [])):
        seconds = export(nights[-1], models, *flags)
        command = [*BIPNET, "evaluate", data / "test.csv.gz", "--models", work / models, "--json"]
        scores = json.loads(subprocess.check_output([*command, "--reports", work / "reports"]))
        print(
            f"{data.name}, last night, {models}: {seconds:.0f} s, "
            f"P@20 {scores['precision_at_20']:.2f}, MRR@20 {scores['mrr_at_20']:.2f}",
            flush=True,
        )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", default=["grocery", "tmall"])
    arguments = options.parse_args()
    for name in arguments.only:
        with TemporaryDirectory() as work:
            play(arguments.data / name, Path(work))


if __name__ == "__main__":
    main()
