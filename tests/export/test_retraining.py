"""The nightly job: warm starts, the gate, the lock and the versions."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from bipnet import Recommender
from bipnet.bundle import promotion
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import RefusedError
from bipnet.bundle.freshness import Freshness
from bipnet.bundle.versions import VERSIONS, all_versions, find_bundle, live_version
from bipnet.cli import main
from bipnet.export import job
from bipnet.export.gate import judge
from bipnet.ingest.log import read_log
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.nodes import Nodes
from bipnet.model.trainer import train
from bipnet.model.warm_start import KEPT, WarmStart
from tests.service.live import eventually, replica
from tests.shops import LISTINGS, SMALL, write_csv, write_events

QUICK = SMALL.model_copy(update={"max_epochs": 1, "ranker": False})


@pytest.fixture(scope="module")
def live(models):
    return Bundle.open(find_bundle(models))


@pytest.fixture(scope="module")
def next_log(tmp_path_factory):
    """The same log with 600 more sessions, and items that shift every row and label code."""
    folder = tmp_path_factory.mktemp("night")
    first = {"id": "0", "price": 9, "category": "aprons", "brand": "aaa", "title": "", "available": True}
    items = write_csv(folder / "items.csv", [first.keys(), *(item.values() for item in [first, *LISTINGS])])
    return read_log(write_events(folder / "events.csv", sessions=3600, seed=1), items)


@pytest.fixture(scope="module")
def next_run(live, next_log):
    return train(next_log, QUICK, WarmStart.of(live, next_log, QUICK))


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers

    def run(*words):
        return main(list(map(str, words))), *capsys.readouterr()

    return run


def test_warm_weights_are_matched_by_id(run, live, next_log):
    nodes = Nodes.of(next_log.catalogue, fit_price_levels(next_log.catalogue, SMALL), SMALL)
    start = WarmStart.of(live, next_log, SMALL)
    network = Fitting(nodes, next_log.sessions, SMALL, torch.device("cpu"), start.fill).network
    here, there = next_log.catalogue, run.catalogue
    for table, row, old_row, share in (
        ("item", here.row_of["1100"], there.row_of["1100"], KEPT),
        ("category", here.categories.find("hats"), there.categories.find("hats"), 1),
    ):
        assert row != old_row
        assert torch.equal(network.table(table)[row], run.network.table(table)[old_row] * share)
    assert torch.equal(network.encoder.positions, run.network.encoder.positions)


def test_warm_weights_score_only_sessions_that_they_have_not_seen(live, next_log, next_run):
    unseen = next_log.sessions.split(600)[1].with_cases()
    assert len(unseen) < QUICK.held_out(len(next_log.sessions.with_cases()))
    assert np.array_equal(next_run.exam.sessions.items, unseen.items)
    assert next_run.description.metrics["warm_start"] == live.manifest.version


def test_training_starts_from_scratch_where_a_warm_start_is_unsound(live, log, next_log, capsys):
    for earlier, events, settings, reason in (
        (None, next_log, SMALL, "no version is live"),
        (live, log, SMALL, "has not seen, and has 0"),
        (live, next_log, SMALL.model_copy(update={"dimension": 8}), "--dimension differs"),
    ):
        assert WarmStart.of(earlier, events, settings) is None
        assert reason in capsys.readouterr().err


def test_the_gate_compares_on_newer_sessions_and_refuses_a_clearly_worse_model(live, run, next_run):
    assert "neither has seen" in judge(next_run, live)
    assert "too few held-out sessions are newer" in judge(run, live)
    worse = replace(next_run, exam=replace(next_run.exam, ranks=next_run.exam.ranks * 3))
    with pytest.raises(RefusedError, match="clearly worse"):
        judge(worse, live)


def test_a_garbled_log_is_kept_from_going_live_until_forced(
    shop, spare_bundle, spare_models, tmp_path, command
):
    header, *rows = (line.split(",") for line in (shop / "events.csv").read_text().splitlines())
    items = np.random.default_rng(0).permutation([item for _, item in rows])
    garbled = write_csv(
        tmp_path / "events.csv", [header, *((row[0], item) for row, item in zip(rows, items, strict=True))]
    )
    flags = "--dimension", 8, "--max-epochs", 1, "--no-ranker"
    code, _, told = command(
        "export", garbled, "--items", shop / "items.csv", "--models", spare_models, *flags
    )
    assert (code, "popular" in told.splitlines()[-1], find_bundle(spare_models)) == (3, True, spare_bundle)
    _, refused = json.loads(command("models", "list", "--json", "--models", spare_models)[1])
    assert refused["state"] == "refused"
    for named, live in (([], spare_bundle.name), ([refused["version"]], refused["version"])):
        assert command("models", "promote", *named, "--models", spare_models)[0] == 0
        assert live_version(spare_models) == live


def test_an_export_that_forgets_the_item_file_is_refused(shop, spare_models, command):
    code, _, told = command("export", shop / "events.csv", "--models", spare_models)
    assert (code, "pass --items" in told) == (3, True)


def test_a_rollback_keeps_off_sale_what_the_newer_item_file_took_off(live, next_run, spare_models, command):
    catalogue, times = next_run.catalogue.copy(), next_run.freshness.times.copy()
    catalogue.available[[catalogue.row_of[item] for item in ("1104", "1108")]] = False
    times[catalogue.row_of["1108"]] = 0  # it is no longer listed
    job.export_run(replace(next_run, catalogue=catalogue, freshness=Freshness(times)), spare_models, live)
    with replica(spare_models) as server:
        assert "2 of its items stay off sale" in command("models", "rollback", "--models", spare_models)[1]
        eventually(lambda: server.version() == live.manifest.version)
        assert [server.offers(item) for item in ("1104", "1108", "1112")] == [False, False, True]
        assert server.change("1104", available=True)["available"]
        command("models", "promote", live.manifest.version, "--restock", "--models", spare_models)
        eventually(lambda: server.offers("1108"))


def test_force_overrides_the_gate(live, next_run, spare_models, monkeypatch, tmp_path, command):
    sizes = next_run.description.data | {"events": 10}
    worse = replace(next_run.exam, ranks=next_run.exam.ranks * 3)
    replace(next_run, exam=worse, description=next_run.description.model_copy(update={"data": sizes})).save(
        tmp_path / "run"
    )
    copy = spare_models / VERSIONS / "copy"
    monkeypatch.setattr(job, "write_bundle", lambda *_: shutil.copytree(live.folder, copy))
    assert command("export", tmp_path / "run", "--models", spare_models)[0] == 3
    assert command("export", tmp_path / "run", "--models", spare_models, "--force")[0] == 0
    assert find_bundle(spare_models) == copy


@pytest.mark.parametrize(("shrunken", "named"), [("events.csv", "events"), ("items.csv", "items on sale")])
def test_a_shrunken_file_is_refused_before_any_training(
    shop, spare_models, tmp_path, command, shrunken, named
):
    for name in ("events.csv", "items.csv"):
        lines = (shop / name).read_text().splitlines()
        (tmp_path / name).write_text("\n".join(lines[: len(lines) // 3] if name == shrunken else lines))
    files = tmp_path / "events.csv", "--items", tmp_path / "items.csv"
    code, _, told = command("export", *files, "--models", spare_models)
    assert (code, f"{named}, under half" in told, "epoch" in told) == (3, True, False)


def test_a_second_export_is_turned_away_and_a_rollback_is_not(shop, spare_bundle, spare_models, command):
    shutil.copytree(spare_bundle, spare_models / VERSIONS / "0-older")
    (spare_models / "earlier").unlink()  # as in a folder from a release that kept no such list
    with promotion.sole_export(spare_models):
        code, _, told = command("export", shop / "events.csv", "--models", spare_models)
        assert (code, "another export" in told) == (4, True)
        assert command("models", "rollback", "--models", spare_models)[0] == 0
    assert live_version(spare_models) == "0-older"


def test_versions_are_listed_promoted_rolled_back_and_pruned(spare_bundle, spare_models, command):
    def models(*words):
        return command("models", *words, "--models", spare_models)

    names = [f"v{number}" for number in range(6)]
    for name in names:
        shutil.copytree(spare_bundle, spare_models / VERSIONS / name)
    (spare_models / VERSIONS / "v5" / "scorer.onnx").unlink()
    assert [models("promote", name)[0] for name in ("v5", "../v1", "v0", "v3", "v1")] == [1, 1, 0, 0, 0]
    assert models("rollback")[0] == 0
    listed = json.loads(models("list", "--json")[1])
    assert {row["version"]: row["state"] for row in listed if row["state"]} == {
        "v0": "previous",
        "v3": "live",
    }
    assert "scorer.onnx" in models("list")[1].splitlines()[-1]

    promotion.prune(spare_models, keep=1)
    assert all_versions(spare_models) == ["v0", "v3", "v5"]
    assert [models("rollback")[0] for _ in range(2)] == [0, 1]
    assert Recommender.load(spare_models).recommend([])["items"]
