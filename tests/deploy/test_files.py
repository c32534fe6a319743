"""What Docker and Kubernetes would make of the files, short of running them."""

import json
import re

import pytest
import yaml
from kubernetes_validate import validate

from bipnet.cli import _parser
from bipnet.configuration import KNOWN, PREFIX
from tests.deploy.tools import GPU, ROOT, compose, instructions, output

KUBERNETES = "1.33"


def assert_known_settings(names):
    assert {name.removeprefix(PREFIX).lower() for name in names if name.startswith(PREFIX)} <= KNOWN


def test_the_dockerfile_passes_its_linter():
    assert output("hadolint", "Dockerfile") == ""


@pytest.mark.parametrize("overrides", [(), (GPU,)])
def test_compose_builds_stages_that_exist_and_publishes_only_the_api_on_loopback(overrides):
    services = compose(*overrides)
    published = {name: [port["host_ip"] for port in each.get("ports", [])] for name, each in services.items()}
    assert published == {"api": ["127.0.0.1"], "redis": [], "train": []}
    stages = {name: dict(instructions(services[name]["build"]["target"])) for name in ("api", "train")}
    for name, stage in stages.items():
        assert int(stage["USER"].partition(":")[0]) > 0
        assert _parser(json.loads(stage["CMD"])[0]).parse_args(json.loads(stage["CMD"]))
        # Docker gives a new volume the owner of the folder that it covers.
        made = re.search(r"install -d -o 10001 -g 10001 (.*)", (ROOT / "Dockerfile").read_text())[1].split()
        assert {each["target"] for each in services[name]["volumes"]} <= {f"/app/{each}" for each in made}
        assert ("deploy" in services[name]) == bool(overrides)
    assert ("HEALTHCHECK" in stages["api"], "healthcheck" in services["redis"]) == (True, True)
    assert ("gpu" in stages["api"]["RUN"]) == bool(overrides)
    assert services["api"]["environment"]["BIPNET_ADMIN_KEY"] is None
    assert len({services[name]["environment"]["BIPNET_REDIS_URL"] for name in stages}) == 1
    assert_known_settings(services["api"]["environment"])


def test_redis_as_shipped_keeps_changes(redis):
    assert any(each["source"].endswith("deploy/redis.conf") for each in compose()["redis"]["volumes"])
    settings = redis.client.config_get()
    assert (settings["appendonly"], settings["maxmemory-policy"].startswith("allkeys")) == ("yes", False)


@pytest.fixture(scope="module")
def objects():
    return {
        (each["kind"], each["metadata"]["name"]): each
        for each in yaml.safe_load_all(output("kustomize", "build", "deploy"))
    }


def test_the_manifests_fit_the_schemas(objects):
    assert {"Deployment", "HorizontalPodAutoscaler", "StatefulSet", "CronJob"} <= {
        kind for kind, _ in objects
    }
    for each in objects.values():
        validate(each, KUBERNETES, strict=True)
    with pytest.raises(Exception, match="replica"):
        validate(objects["Deployment", "bipnet-api"] | {"replica": 2}, KUBERNETES, strict=True)


def test_the_manifests_name_commands_settings_paths_and_objects_that_exist(objects, client):
    api = objects["Deployment", "bipnet-api"]["spec"]["template"]
    job = objects["CronJob", "bipnet-retraining"]["spec"]["jobTemplate"]["spec"]["template"]
    for pod in (api["spec"], job["spec"]):
        (container,) = pod["containers"]
        assert _parser(container["args"][0]).parse_args(container["args"])
        assert_known_settings(each["name"] for each in container["env"])
        assert pod["enableServiceLinks"] is False
        for claim in filter(None, (each.get("persistentVolumeClaim") for each in pod["volumes"])):
            assert ("PersistentVolumeClaim", claim["claimName"]) in objects
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert client.get(api["spec"]["containers"][0][probe]["httpGet"]["path"]).status_code == 200
    assert objects["Service", "bipnet-api"]["spec"]["selector"] == api["metadata"]["labels"]
    scaled = objects["HorizontalPodAutoscaler", "bipnet-api"]["spec"]["scaleTargetRef"]
    assert (scaled["kind"], scaled["name"]) in objects
