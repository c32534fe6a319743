import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service.requests import assert_same_answer, requests
from tests.shops import KNOWN, bipnet, running


@pytest.fixture(scope="module")
def check_documented(client):
    document = client.get("/openapi.json").json()

    def check(path, response):
        operation = document["paths"][path][response.request.method.lower()]
        bodies = [(operation["responses"][str(response.status_code)], response.content)]
        if response.is_success and "requestBody" in operation:
            bodies.append((operation["requestBody"], response.request.content))
        for described, body in bodies:
            schema = described["content"]["application/json"]["schema"] | {
                "components": document["components"]
            }
            jsonschema.Draft202012Validator(schema).validate(json.loads(body))

    return check


@given(asked=requests)
def test_http_agrees_with_python_and_with_its_docs(client, recommender, check_documented, asked):
    response = client.post("/recommend", json=asked)
    expected = recommender.recommend(**asked)
    assert response.json() | {"request_id": ""} == expected | {"request_id": ""}
    check_documented("/recommend", response)


def test_concurrent_and_batched_requests_get_their_own_answers(client, recommender, check_documented):
    asked = [{"items": KNOWN[at : at + at % 9], "k": 1 + at % 20} for at in range(200)]
    with ThreadPoolExecutor(40) as pool:
        concurrent = list(pool.map(lambda each: client.post("/recommend", json=each).json(), asked))
    batch = client.post("/recommend/batch", json={"requests": asked})
    check_documented("/recommend/batch", batch)
    for each, one, other in zip(asked, concurrent, batch.json()["results"], strict=True):
        assert_same_answer(one, recommender.recommend(**each))
        assert_same_answer(one, other)
    assert len({answer["request_id"] for answer in concurrent}) == len(asked)


BAD_BODIES = {
    "empty": ("", "JSON"),
    "cut short": ('{"items": [', "JSON"),
    "not UTF-8": (b'{"items": ["\xff"]}', "JSON"),
    "lone surrogate": (r'{"items": ["\ud800"]}', "JSON"),
    "deep": ('{"items": ' + "[" * 50_000, "JSON"),
    "no items": ("{}", "items"),
    "unknown field": ('{"items": [], "limit": 3}', "limit"),
    "session_id": ('{"items": [], "session_id": "s"}', "session_id"),
    "NaN": ('{"items": [{"id": "a", "price": NaN}]}', "price"),
    "1e999": ('{"items": [], "filter": {"max_price": 1e999}}', "max_price"),
    "negative": ('{"items": [{"id": "a", "price": -1}]}', "price"),
    "k": ('{"items": [], "k": 1001}', "1000"),
    "long ID": (json.dumps({"items": ["x" * 1025]}), "1024"),
    "long session": (json.dumps({"items": ["x"] * 10_001}), "10000"),
    "long list": (json.dumps({"items": [], "exclude": ["x"] * 50_001}), "50000"),
    "huge": (" " * 3_000_000, "2097152"),
}


@pytest.mark.parametrize(("body", "named"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_request_gets_a_4xx_that_names_the_cause(client, check_documented, body, named):
    response = client.post("/recommend", content=body)
    assert response.status_code in {413, 422}
    assert named in response.text
    assert len(response.text) < 1000
    check_documented("/recommend", response)


def test_a_bad_batch_names_the_request_or_the_limit(client):
    response = client.post("/recommend/batch", json={"requests": [{"items": []}, {"items": [], "k": 0}]})
    assert response.json()["detail"][0]["loc"] == ["body", "requests", 1, "k"]
    assert "256" in client.post("/recommend/batch", json={"requests": [{"items": []}] * 257}).text


FIELDS = st.sampled_from(
    [
        "items",
        "k",
        "exclude",
        "exclude_seen",
        "candidates",
        "filter",
        "explain",
        "id",
        "price",
        "brands",
        "min_price",
    ]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=8,
)


@given(asked=requests, changes=st.dictionaries(FIELDS, ANYTHING, min_size=1, max_size=2))
def test_no_body_causes_a_server_error(client, asked, changes):
    response = client.post("/recommend", content=json.dumps(asked | changes))
    assert response.status_code in {200, 422}


@pytest.mark.parametrize(
    ("url", "path", "status"),
    [
        ("/items/a%2Fb%20c/similar?k=3", "/items/{id}/similar", 200),
        ("/items/ghost/similar", "/items/{id}/similar", 404),
        ("/items/%ff%00/similar", "/items/{id}/similar", 404),
        ("/items/007/similar?k=NaN", "/items/{id}/similar", 422),
        ("/model", "/model", 200),
        ("/health/live", "/health/live", 200),
        ("/health/ready", "/health/ready", 200),
    ],
)
def test_other_endpoints_answer_as_documented(client, check_documented, url, path, status):
    response = client.get(url)
    assert response.status_code == status
    check_documented(path, response)


def test_other_endpoints_agree_with_python(client, recommender):
    assert client.get("/items/007/similar?k=3").json() == recommender.similar("007", 3)
    assert client.get("/model").json() == recommender.info()
    assert client.get("/recommend").status_code == 405


def test_the_docs_page_needs_no_other_host(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and client.get(link).is_success for link in links)


def test_it_listens_on_loopback_unless_it_has_a_key(client, models):
    assert client.base_url.host == "127.0.0.1"
    refused = bipnet("serve", "--models", models, "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "BIPNET_API_KEY" in refused.stderr


def test_a_taken_port_is_one_line(client, models):
    refused = bipnet("serve", "--models", models, "--port", client.base_url.port)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "--port" in refused.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_workers_guard_shop_data_with_the_key_and_stop_together(models, ending):
    with (
        running("serve", "--models", models, "--workers", 2, BIPNET_API_KEY="secret") as (url, _, process),
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):
        for authorization, status in [("Bearer", 401), ("Bearer secre", 401), ("Bearer secret", 200)]:
            client.headers["Authorization"] = authorization
            assert client.post("/recommend", json={"items": []}).status_code == status
            assert client.get("/items/007/similar").status_code == client.get("/model").status_code == status
            assert client.get("/health/ready").is_success
        assert "security" in client.get("/openapi.json").json()["paths"]["/recommend"]["post"]
        workers = psutil.Process(process.pid).children()
        assert len(workers) >= 2
        process.send_signal(ending)
    alive = psutil.wait_procs(workers, timeout=10)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
