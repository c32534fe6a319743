"""Times `bipnet inspect`, which reads a log into sessions and a catalogue, on large generated logs."""

from argparse import ArgumentParser
from pathlib import Path

import duckdb

from benchmarks.common import Verdicts, measure
from benchmarks.large_log import write_large_log

SMALL, LARGE = 5_000_000, 50_000_000
GERMAN = """SELECT * REPLACE (strftime(event_time, '%d.%m.%Y %H:%M:%S') AS event_time,
                              replace(price::TEXT, '.', ',') || ' \u20ac' AS price)"""
# The small log again: a file's name, its columns, and how it is written.
FORMS = {
    "log.csv.gz": ("SELECT *", "HEADER"),
    "log.parquet": ("SELECT *", "FORMAT parquet"),
    "log.jsonl": ("SELECT *", "FORMAT json"),
    "german.csv": (GERMAN, "DELIMITER ';'"),
    "visitors.csv": ("SELECT * EXCLUDE user_session", "HEADER"),
}


def main() -> int:
    options = ArgumentParser(description=__doc__)
    options.add_argument("--folder", type=Path, default=Path("runs/logs"), help="keeps the logs: 10 GB")
    folder, verdicts = options.parse_args().folder, Verdicts()
    folder.mkdir(parents=True, exist_ok=True)
    small, large = (write_large_log(folder / f"{count}.csv", count) for count in (SMALL, LARGE))
    before, cost, after = (measure("inspect", path) for path in (small, large, small))
    print(f"{SMALL:,} events: {before.seconds:.1f} s and {after.seconds:.1f} s, {after.megabytes:.0f} MB")
    verdicts.hold(f"{LARGE:,} events, seconds", cost.seconds, most=180)
    verdicts.hold(f"{LARGE:,} events, GB", cost.megabytes / 1000, most=4)
    verdicts.hold("times the time of a tenth", cost.seconds / min(before.seconds, after.seconds), most=12)
    verdicts.hold("bipnet --help, seconds", max(measure("--help").seconds for _ in range(5)), most=0.3)

    for name, (columns, how) in FORMS.items():
        if not (path := folder / name).exists():
            duckdb.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            duckdb.execute(
                f"COPY ({columns} FROM read_csv($log)) TO $path ({how})",
                {"log": str(small), "path": str(path)},
            )
        cost = measure("inspect", path)
        print(f"{SMALL:,} events as {name}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB", flush=True)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
