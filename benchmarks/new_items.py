"""Holds 5% of grocery's items out of training, adds them to a running server, and scores them as targets."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.common import BIPNET, Verdicts, measure, parser, write_sessions
from benchmarks.load import serving
from bipnet.bundle.arrays import Mask
from bipnet.bundle.catalogue import Catalogue
from bipnet.ingest.log import Log, read_log
from bipnet.ingest.sessions import Sessions

K = 20
FIELDS = "id", "price", "category", "brand"


def listings(catalogue: Catalogue, chosen: Mask) -> list[dict[str, object]]:
    columns = catalogue.ids, catalogue.prices.tolist(), catalogue.categories.values, catalogue.brands.values
    return [dict(zip(FIELDS, (each[row] for each in columns), strict=True)) for row in np.flatnonzero(chosen)]


def export_without(log: Log, held: Mask, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kept = ~held[log.sessions.items]
    lengths = np.bincount(log.sessions.owners[kept])
    sessions = Sessions(log.sessions.items[kept], lengths[lengths > 0])
    events = write_sessions(folder / "events.csv", sessions, log.catalogue.ids)
    with (folder / "items.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, FIELDS)
        writer.writeheader()
        writer.writerows(listings(log.catalogue, ~held))
    measure("export", events, "--items", folder / "items.csv", "--models", folder)


def chance_in_random_order(catalogue: Catalogue, session: list[str], target: str) -> float:
    """Of the target being among the first K of the unseen items of the session's categories."""
    codes, rows = catalogue.categories.codes, [catalogue.row_of[item] for item in set(session)]
    if codes[catalogue.row_of[target]] not in codes[rows]:
        return 0
    return min(1, K / (np.isin(codes, codes[rows]).sum() - len(rows)))


def recommended(client: httpx.Client, cases: list[tuple[list[str], str]]) -> list[list[str]]:
    requests, lists = [{"items": session, "k": K} for session, _ in cases], []
    for start in range(0, len(requests), 256):
        answers = client.post("/recommend/batch", json={"requests": requests[start : start + 256]}).json()
        lists += [[item["id"] for item in answer["items"]] for answer in answers["results"]]
    return lists


def precision(cases: list[tuple[list[str], str]], lists: list[list[str]]) -> float:
    return 100 * float(np.mean([target in each for (_, target), each in zip(cases, lists, strict=True)]))


def main() -> int:
    arguments, verdicts = parser(__doc__).parse_args(), Verdicts()
    data, models = arguments.data / "grocery", arguments.models / "new-items"
    log = read_log(data / "train.csv.gz", data / "items.csv.gz")
    catalogue = log.catalogue
    held = np.random.default_rng(0).permutation(len(catalogue)) < round(0.05 * len(catalogue))
    if not (models / "live").exists():
        export_without(log, held, models)

    test, new = read_log(data / "test.csv.gz"), {catalogue.ids[row] for row in np.flatnonzero(held)}
    ids, earlier = [test.catalogue.ids[row] for row in test.sessions.items], test.sessions.earlier
    cases = [(ids[case - earlier[case] : case], ids[case]) for case in test.sessions.cases]
    of_new, of_old = ([case for case in cases if (case[1] in new) == wanted] for wanted in (True, False))
    with (
        TemporaryDirectory() as store,
        serving(
            *BIPNET, "serve", "--models", models, "--store", store, "--port", BIPNET_ADMIN_KEY="key"
        ) as server,
        httpx.Client(base_url=server.url, headers={"Authorization": "Bearer key"}, trust_env=False) as client,
    ):
        before = precision(of_old, recommended(client, of_old))
        client.post("/items/batch", json={"items": listings(catalogue, held)}).raise_for_status()
        found, others = precision(of_new, recommended(client, of_new)), recommended(client, of_old)
    random = 100 * float(np.mean([chance_in_random_order(catalogue, *case) for case in of_new]))
    places = 100 * np.mean([item in new for each in others for item in each])
    print(f"{len(new)} items added, {len(of_new):,} cases: P@20 {found:.2f}, in random order {random:.2f}")
    print(f"On the other cases they take {places:.1f}% of the places")
    print(f"P@20 there goes from {before:.2f} to {precision(of_old, others):.2f}")
    verdicts.hold("P@20 of new items, times the random order's", found / random, least=2)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
