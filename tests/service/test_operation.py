"""Keys, overload, shutdown, logs and metrics."""

import json
import logging
import select
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from bipnet.service.logs import JsonFormatter
from tests.service.live import ADMIN_KEY, eventually, replica
from tests.shops import bipnet

WRITES = [("PUT", "/items/a", {"price": 1}), ("DELETE", "/items/a", None), ("POST", "/items/batch", {})]
READS = [
    ("POST", "/recommend", {"session_id": "s"}),
    ("POST", "/sessions/s/events", {"items": ["a"]}),
    ("DELETE", "/sessions/s", None),
    *(("GET", path, None) for path in ("/items/007", "/items/007/embedding", "/model", "/metrics")),
]


def statuses(client, calls, key):
    headers = {"Authorization": f"Bearer {key}"}
    return {
        client.request(method, path, json=body, headers=headers).status_code for method, path, body in calls
    }


def begin(server, route, body, sent):
    """A request of which only the first bytes of the body have been sent."""
    connection = socket.create_connection((server.base_url.host, server.base_url.port), timeout=30)
    head = f"{route} HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body[:sent])
    return connection


@pytest.fixture(scope="module")
def guarded(models, tmp_path_factory):
    with replica(models, "--store", tmp_path_factory.mktemp("store"), BIPNET_API_KEY="reader") as server:
        yield server


def test_without_an_admin_key_nobody_writes(client):
    assert statuses(client, WRITES, "anything") == {403}
    assert "BIPNET_ADMIN_KEY" in client.delete("/items/007").text


def test_each_key_opens_what_it_should(guarded):
    for wrong in ("reade", "reader2", ADMIN_KEY.upper()):
        assert statuses(guarded, WRITES + READS, wrong) == {401}
    assert statuses(guarded, WRITES, "reader") == {403}
    assert statuses(guarded, READS, "reader") == statuses(guarded, WRITES + READS, ADMIN_KEY) == {200, 204}


@pytest.mark.parametrize("keys", [("same", "same"), (" ", "admin"), ("reader", "")])
def test_keys_that_would_guard_nothing_are_refused(keys):
    done = bipnet("serve", BIPNET_API_KEY=keys[0], BIPNET_ADMIN_KEY=keys[1])
    assert (done.returncode, "_key" in done.stderr.lower(), "same" in done.stderr) == (1, True, False)


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(guarded, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{guarded.base_url}/openapi.json"]
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "25", "--seed", "0"]
    key = ["--header", f"Authorization: Bearer {ADMIN_KEY}"]
    done = subprocess.run([*command, *options, *key], cwd=tmp_path, capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stdout
    assert guarded.metric("request_seconds_count", route="PUT /items/{id}", status="200") > 5
    assert not guarded.metric("request_seconds_count", status="500")


def test_overload_is_shed_while_writes_and_health_checks_go_on(models, tmp_path):
    body = b'{"items": ["1100"]}'
    with replica(models, "--store", tmp_path, "--max-queue", 4) as server, ExitStack() as connections:
        callers = [connections.enter_context(begin(server, "POST /recommend", body, -1)) for _ in range(40)]
        server.get("/health/live")
        process = psutil.Process(server.process.pid)
        process.suspend()  # so that all of them arrive at once
        for caller in callers:
            caller.sendall(body[-1:])
        process.resume()
        answers = [caller.recv(4096) for caller in callers]
        shed = [answer for answer in answers if not answer.startswith(b"HTTP/1.1 200")]
        assert 0 < len(shed) == server.metric("shed_requests_total") <= 36
        assert all(answer.startswith(b"HTTP/1.1 503") and b"retry-after: 1" in answer for answer in shed)

        # Uploads that never end are held only up to the room for bodies, and writes have their own.
        uploads = [
            connections.enter_context(begin(server, "POST /recommend", b" " * 2_000_000, -1))
            for _ in range(20)
        ]
        refused, _, _ = select.select(uploads, [], [], 5)
        assert refused[0].recv(4096).startswith(b"HTTP/1.1 503")
        assert server.get("/health/ready").is_success
        padded = b'{"available": false}' + b" " * 2_000_000
        assert server.put("/items/1104", content=padded).is_success
        connections.close()
        eventually(lambda: server.post("/recommend", content=body + b" " * 2_000_000).is_success)


def test_a_stopped_server_finishes_its_requests_and_logs_no_session_or_secret(models, tmp_path):
    body = b'{"available": false}'
    with (tmp_path / "log").open("w") as log, replica(models, "--store", tmp_path, log=log) as server:
        server.post("/sessions/private-id/events", json={"items": ["private-item"]})
        server.post("/recommend", json={"items": ["private-item"], "k": 0})
        with begin(server, "PUT /items/1104", body, -1) as writer, begin(server, "\0", b"", 0):
            server.get("/health/live")
            server.process.terminate()
            eventually(
                lambda: all(
                    each.status != "LISTEN" for each in psutil.Process(server.process.pid).net_connections()
                )
            )
            writer.sendall(body[-1:])
            assert writer.recv(4096).startswith(b"HTTP/1.1 200")
        server.process.wait(10)
    text = (tmp_path / "log").read_text()
    assert {json.loads(line)["level"] for line in text.splitlines()} == {"info", "warning"}
    assert not any(word in text for word in ("private", ADMIN_KEY))


def test_a_logged_exception_does_not_quote_its_data():
    try:
        {}["private-item"]
    except KeyError:
        record = logging.LogRecord("bipnet", logging.ERROR, "", 0, "failed", (), sys.exc_info())
    line = JsonFormatter().format(record)
    assert (json.loads(line)["error"], "private" in line) == ("KeyError", False)


def test_metrics_add_up_over_workers_and_outlive_one(models, tmp_path):
    with replica(models, "--store", tmp_path, "--workers", 2) as server:
        eventually(lambda: server.metric("model_workers") == 2)
        workers = [
            each for each in psutil.Process(server.process.pid).children() if each.net_connections("tcp")
        ]
        for idle in workers:  # each worker answers half
            idle.suspend()
            for items in (["1100", "ghost"], ["1100"], []):
                server.recommend(items=items)
            server.get("/health/live")  # a request is counted just after its answer has gone
            idle.resume()
        workers[0].kill()
        server.change("1104", available=False)
        eventually(lambda: not workers[0].is_running() and server.metric("model_workers") == 2)
        counts = {
            "request_seconds_count": server.metric(
                "request_seconds_count", route="POST /recommend", status="200"
            ),
            "popular": server.metric("answers_total", strategy="popular"),
        } | {
            name: server.metric(name)
            for name in ("batch_size_sum", "session_items_total", "unknown_items_total")
        }
        assert list(counts.values()) == [6, 2, 6, 6, 2], counts
        eventually(lambda: server.metric("store_up") == 1 and 0 < server.metric("model_age_seconds") < 3600)
        workers[1].suspend()
        assert not server.offers("1104")
        workers[1].resume()
