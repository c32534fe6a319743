"""The alerts and the dashboard, against a real server and a real Prometheus."""

import json
import re
import subprocess
from contextlib import suppress

import httpx
import pytest
import yaml

from tests.deploy.tools import ROOT, program
from tests.servers import free_port
from tests.service.live import ADMIN_KEY, eventually, replica

ALERTS = ROOT / "deploy/monitoring/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())["panels"]
GRAPHS = [target["expr"] for panel in PANELS for target in panel["targets"]]


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    with replica(models, "--store", tmp_path_factory.mktemp("store"), BIPNET_API_KEY="key") as server:
        server.recommend(items=["1100", "unheard-of"])
        yield server


def test_every_metric_named_is_one_that_the_server_gives(server):
    named = set(re.findall(r"bipnet_\w+", " ".join([*GRAPHS, *(rule["expr"] for rule in RULES)])))
    assert len(named) > 10
    assert named <= set(re.findall(r"^bipnet_\w+", server.get("/metrics").text, re.MULTILINE))


def test_prometheus_draws_every_graph_and_raises_only_the_alert_that_is_due(server, tmp_path):
    scraped = {
        "job_name": "bipnet",
        "authorization": {"credentials": ADMIN_KEY},
        "static_configs": [{"targets": [server.base_url.netloc.decode()]}],
    }
    often = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    settings = tmp_path / "prometheus.yml"
    settings.write_text(
        yaml.dump({"global": often, "rule_files": [str(ALERTS)], "scrape_configs": [scraped]})
    )
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus"), f"--config.file={settings}", f"--web.listen-address={address}"]

    def ask(path, **parameters):
        server.recommend(items=["1100", "unheard-of"])
        server.post("/recommend", json={})
        with suppress(httpx.ConnectError):
            if (
                answer := httpx.get(f"http://{address}/api/v1/{path}", params=parameters, trust_env=False)
            ).is_success:
                return answer.json()["data"]
        return {}

    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            for graph in GRAPHS:
                query = graph.replace("$job", "bipnet").replace("$__rate_interval", "1m")
                eventually(lambda query=query: ask("query", query=query).get("result"))
            eventually(
                lambda: (
                    [each["labels"]["alertname"] for each in ask("alerts")["alerts"]]
                    == ["BipnetUnknownItems"]
                )
            )
            assert [rule["health"] for rule in ask("rules")["groups"][0]["rules"]] == ["ok"] * len(RULES)
        finally:
            process.kill()
