import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from bipnet import Recommender
from bipnet.cli import main
from bipnet.ingest.database import scratch_database
from tests.shops import bipnet, running


def test_train_export_and_evaluate(shop, tmp_path):
    (tmp_path / "shop.toml").write_text("dimension = 16\nseed = 1\nmax-epochs = 5\nmodels = 'live'\n")
    files = (shop / "events.csv", "--items", shop / "items.csv")
    variables = {"BIPNET_SEED": "2", "BIPNET_MAX_EPOCHS": "4", "OMP_NUM_THREADS": "1"}

    def command(*words):
        done = bipnet(*words, "--config", "shop.toml", cwd=tmp_path, **variables)
        assert done.returncode == 0, done.stderr
        return done

    assert (
        "100%"
        in command(
            "train",
            *files,
            "--out",
            "run",
            "--max-epochs",
            2,
            "--model",
            "HGCC",
            "--no-ranker",
            "--heads",
            5,
            "--without",
            "price,brand",
            "--without",
            "repeats",
        ).stderr
    )
    assert len(command("export", "run").stderr.splitlines()) == 1
    settings = Recommender.load(tmp_path / "live").info()["settings"]
    assert (settings["model"], settings["ranker"]) == ("hgcc", False)
    assert settings["without"] == ["price", "brand", "repeats"]
    assert (settings["dimension"], settings["seed"], settings["max_epochs"]) == (16, 2, 2)

    summary = json.loads(command("evaluate", shop / "test.csv", "--json").stdout)
    stored, page = sorted((tmp_path / "reports").iterdir(), key=lambda path: path.suffix, reverse=True)
    assert json.loads(stored.read_text()) == summary
    assert summary["model_version"] in page.read_text()
    assert list(summary["baselines"]) == [
        "popularity",
        "S-POP",
        "latest-first",
        "co-visit rules",
        "session kNN",
    ]
    assert summary["cases"] == len((shop / "test.csv").read_text().splitlines()) - 1 - 200
    assert summary["cases"] > summary["unseen"]["cases"]
    for part in (summary, summary["unseen"]):
        assert 100 >= part["precision_at_20"] > 70 > 0.7 * part["mrr_at_20"] > 10


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("export missing.csv", "missing.csv: No such file"),
        ("export cut.csv.gz", "cut.csv.gz"),
        ("export junk.parquet", "junk.parquet"),
        ("export .", "not a whole bipnet training run"),
        ("export . --seed 3", "--seed cannot change"),
        ("export log.csv --heads 7", "must divide"),
        ("export log.csv --without nothing", "without"),
        ("export log.csv --model gru", "choose bipnet or hgcc"),
        ("export log.csv", "at least 10 sessions"),
        ("export log.csv --config typo.toml", "did you mean dimension"),
        ("export log.csv --config tables.toml", "remove the line [server]"),
        ("export log.csv --models log.csv", "is a file"),
        ("export log.csv --config log.csv", "not TOML"),
        ("train log.csv --out .", "already exists"),
        ("evaluate log.csv", "no model in artifacts"),
        ("inspect .", "is a folder; name its files"),
        ("inspect log.csv --price-column cost", "no column 'cost'"),
        ("recommend log.csv --out out.csv", "no model in artifacts"),
        ("serve --port 0", "no model in artifacts"),
        ("models list", "no versions in artifacts"),
        ("models rollback v1", "takes no version"),
        ("export log.csv --data-time yesterday", "such as 2027"),
        ("serve --models=", "name is empty"),
        ("serve --port 70000", "port"),
        ("demo --port 0 --folder .", "folder of its own"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_exit(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("session,item\n1,a\n1,b\n")
    (tmp_path / "cut.csv.gz").write_bytes(b"\x1f\x8b\x08\x00")
    (tmp_path / "junk.parquet").write_text("session,item\n")
    (tmp_path / "typo.toml").write_text("dimensoin = 8\n")
    (tmp_path / "tables.toml").write_text("[server]\nport = 1\n")
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers
    assert main(words.split()) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("bipnet: error: ")
    assert cause in last


def test_inspect_prints_the_report_and_the_shape_and_needs_no_torch(shop, tmp_path):
    (tmp_path / "more.csv").write_text("Order;SKU\nextra;007\nextra;\n")
    words = "inspect", shop / "test.csv", tmp_path / "m*.csv", "--items", shop / "items.csv"
    rows = len((shop / "test.csv").read_text().splitlines()) - 1 + 2
    done = bipnet(*words, PYTHONPROFILEIMPORTTIME="1")
    assert (done.returncode, "duckdb" in done.stderr, "torch" in done.stderr) == (0, True, False)
    assert f"and 1 more: {rows} rows read, {rows - 1} kept, 1 dropped" in done.stdout
    assert "dropped 1: no item (such as 'extra')" in done.stdout
    assert "session='Order', item='SKU'" in done.stdout
    assert done.stdout.endswith("This is enough to train on.\n")
    found = json.loads(bipnet(*words, "--json").stdout)
    assert found["events"]["dropped"] == [{"reason": "no item", "rows": 1, "example": "extra"}]
    assert (found["items"]["kept"], found["shape"]["sessions"], found["shortfall"]) == (400, 201, None)


def test_scores_are_printed_even_where_no_report_can_be_written(models, shop, tmp_path):
    (tmp_path / "reports").write_text("in the way")
    words = "evaluate", shop / "test.csv", "--models", models
    done = bipnet(*words, cwd=tmp_path)
    assert (done.returncode, "session kNN" in done.stdout, "No report" in done.stderr) == (0, True, True)
    asked = bipnet(*words, "--reports", "reports", cwd=tmp_path)
    assert (asked.returncode, asked.stdout, "is a file" in asked.stderr) == (1, "", True)


def test_a_stopped_export_leaves_nothing_behind(run, tmp_path):
    run.save(tmp_path / "run")
    versions = tmp_path / "artifacts" / "versions"
    with subprocess.Popen([sys.executable, "-m", "bipnet", "export", "run"], cwd=tmp_path) as process:
        while process.poll() is None and not list(versions.glob("*/*.npy")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 130
    assert list(versions.parent.rglob("[!.]*")) == [versions]
    assert not list(versions.iterdir())


def test_an_interruption_inside_a_query_is_one_line(monkeypatch, capsys):
    def read_for_long(*_):
        with scratch_database() as database:
            # The query is one endless task. If another thread took it, DuckDB would wait for its end.
            database.run("SET threads = 1")
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            database.run("SELECT max(hash(range)) FROM range(100_000_000_000)")

    monkeypatch.setattr("bipnet.ingest.log.read_log", read_for_long)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers
    assert (main(["inspect", "log.csv"]), capsys.readouterr().err) == (130, "bipnet: interrupted\n")


def test_an_unknown_variable_is_an_error():
    assert "BIPNET_APIKEY; did you mean BIPNET_API_KEY" in bipnet("serve", BIPNET_APIKEY="secret").stderr


def test_a_damaged_bundle_is_one_line(spare_bundle, shop):
    (spare_bundle / "scorer.onnx").write_bytes(b"junk")
    for words in (("serve", "--port", 0, "--workers", 2), ("evaluate", shop / "test.csv")):
        done = bipnet(*words, "--models", spare_bundle.parents[1])
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert "scorer.onnx" in done.stderr


def test_the_demo_prints_a_curl_line_that_works_and_reuses_its_bundle(tmp_path):
    answers = []
    for _ in range(2):
        with running("demo", "--folder", tmp_path / "demo") as (url, printed, _):
            assert "84.51" in printed
            assert f"in a browser: {url}/" in printed
            (curl,) = (line for line in printed.splitlines() if line.startswith("curl"))
            answers.append(
                json.loads(subprocess.check_output(curl, shell=True, env={"PATH": os.environ["PATH"]}))
            )
    first, second = answers
    assert (first["strategy"], len(first["items"])) == ("model", 5)
    assert all(item["title"].isprintable() and item["price"] > 0 for item in first["items"])
    assert first["model_version"] == second["model_version"]
