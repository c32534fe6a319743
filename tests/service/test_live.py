"""Catalogue writes and stored sessions, against real servers."""

import resource
import signal
from urllib.parse import quote

import httpx
import psutil
import pytest

from bipnet import Recommender, StoreError
from tests.service.live import eventually, load, replica
from tests.service.requests import assert_same_answer, ids_of
from tests.shops import KNOWN, ON_SALE


@pytest.fixture(scope="module")
def shop_server(models, tmp_path_factory):
    with replica(models, "--store", tmp_path_factory.mktemp("store"), "--session-length", 5) as server:
        yield server


@pytest.mark.parametrize("item", ["new", "a/b?c#d", "\u00e4\nb", "batch"])
def test_an_item_is_added_changed_sold_out_and_deleted(shop_server, item):
    server, path = shop_server, "/items/" + quote(item, safe="")
    state = server.change(item, price=20, category=" sandals\u00a0", title="<b>")
    assert state == server.get(path).json()
    assert (state["id"], state["category"], state["brand"], state["available"]) == (
        item,
        "sandals",
        None,
        True,
    )
    assert ids_of(server.recommend(items=["1100"], filter={"categories": ["sandals"]})) == [item]
    assert len(server.get(f"{path}/embedding").json()["embedding"]) == 16
    assert server.change(item, title=None, available=False) == state | {"title": None, "available": False}
    assert (server.offers(item), server.get(f"{path}/similar").status_code) == (False, 200)
    assert server.delete(path).status_code == 204
    assert not server.change(item, price=21)["available"]
    assert (server.offers(item), server.get(path).status_code) == (False, 404)
    assert server.change(item, available=True)["price"] == 21
    assert server.offers(item)
    server.delete(path)


def test_a_batch_is_taken_in_order_or_not_at_all(shop_server):
    items = [{"id": 1196, "price": 1}, {"id": " 1196 ", "price": 2}, {"id": "typo", "available": True}]
    refused = shop_server.post("/items/batch", json={"items": [*items, {"id": "1208", "price": -1}]})
    assert refused.json()["detail"][0]["loc"] == ["body", "items", 3, "price"]
    assert shop_server.get("/items/1196").json()["price"] == ON_SALE["1196"]["price"]
    taken = shop_server.post("/items/batch", json={"items": items, "delete": [1204, "typo"]})
    assert taken.json() == {"written": 3, "deleted": 2, "added": ["typo"]}
    assert (shop_server.get("/items/1196").json()["price"], shop_server.offers("typo")) == (2, False)


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("PUT /items/a", {}, "at least one"),
        ("PUT /items/a", {"available": None}, "available"),
        ("PUT /items/a", {"stock": 3}, "stock"),
        ("PUT /items/a", {"title": "x" * 4097}, "4096"),
        (f"PUT /items/{'x' * 1025}", {"price": 1}, "1024"),
        ("POST /items/batch", {"delete": ["a"] * 1001}, "1000"),
        ("POST /items/batch", {"delete": [""]}, "empty"),
        ("POST /sessions/a/events", {"items": []}, "at least 1"),
        ("POST /recommend", {"session_id": ""}, "empty"),
    ],
)
def test_a_bad_write_names_the_cause(shop_server, route, body, named):
    response = shop_server.request(*route.split(), json=body)
    assert (response.status_code, named in response.text) == (422, True)


def test_a_stored_session_is_its_latest_events(shop_server):
    server, events = shop_server, ["1100", 1104, {"id": "1108", "price": 3}, "ghost", "1112", "1116"]
    lengths = [
        server.post("/sessions/a%2F1/events", json={"items": part}).json()
        for part in (events[:2], events[2:])
    ]
    assert lengths == [{"length": 2}, {"length": 5}]
    expected = server.recommend(items=events[1:])
    assert_same_answer(server.recommend(session_id="a/1"), expected)
    batch = server.post("/recommend/batch", json={"requests": [{"session_id": "a/1"}, {"session_id": 7}]})
    assert_same_answer(batch.json()["results"][0], expected)
    assert server.delete("/sessions/a%2F1").status_code == 204
    assert server.recommend(session_id="a/1")["strategy"] == "popular"


def test_acknowledged_changes_outlive_a_kill_and_a_full_disk_and_move_to_redis(models, spare_models, redis):
    def sell_out(number):
        return server.change(f"item-{number}", title="x" * 2000, available=False)["id"]

    before = sorted(spare_models.iterdir())
    with replica(spare_models) as server:
        server.recommend(items=["1100"])
        assert sorted(spare_models.iterdir()) == before
        server.change("1104", available=False)
        with load(sell_out) as killed:
            eventually(lambda: len(killed) > 10)
            server.process.kill()
    with replica(spare_models) as server:
        # No file may grow any more, as on a full disk.
        size = (spare_models / "changes.sqlite").stat().st_size + 20_000
        psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (size, size))
        with load(lambda number: sell_out(1000 + number)) as filled:
            eventually(lambda: any(isinstance(each, httpx.HTTPError) for each in filled))
        assert {each.response.status_code for each in filled if not isinstance(each, str)} == {503}
        assert (server.offers("1104"), server.offers("1108")) == (False, True)
        server.process.kill()

    acknowledged = ["1104", *(each for each in killed + filled if isinstance(each, str))]
    with replica(spare_models, "--redis-url", redis.url) as server:
        assert not server.offers("1104")
    with pytest.raises(StoreError, match="typo"):
        Recommender.load(spare_models, store=spare_models / "typo")
    for recommender in (
        Recommender.load(spare_models),
        Recommender.load(spare_models, store=redis.folder),
        Recommender.load(models, redis_url=redis.url),
    ):
        assert not any(recommender.item(item)["available"] for item in acknowledged)


def test_replicas_share_changes_embeddings_and_sessions(models, redis):
    flags = "--redis-url", redis.url
    with replica(models, *flags, "--workers", 2) as first, replica(models, *flags) as second:
        eventually(lambda: first.metric("model_workers") == 2 and first.metric("store_up"))
        for item in list(ON_SALE)[100:115]:
            first.change(item, available=False)
            assert not any(first.offers(item) for _ in range(3))
        eventually(lambda: not second.offers(item))
        eventually(lambda: len(redis.client.keys("bipnet:embedding:*")) > len(KNOWN))
        assert all(redis.client.ttl(key) > 0 for key in redis.client.keys("bipnet:embedding:*"))

        second.process.send_signal(signal.SIGSTOP)  # or it might see the change before its embedding
        first.change("new-1", price=20, category="boots")
        second.process.send_signal(signal.SIGCONT)
        eventually(lambda: second.offers("new-1"))
        assert second.get("/items/new-1/embedding").json() == first.get("/items/new-1/embedding").json()
        lookups = [
            second.metric("embedding_lookups_total", source=source) for source in ("store", "computed")
        ]
        assert lookups == [1, 0]

        redis.client.config_resetstat()
        second.recommend(items=["new-1", "1100"])
        assert (
            not {"cmdstat_mget", "cmdstat_rpush", "cmdstat_lrange"} & redis.client.info("commandstats").keys()
        )
        first.post("/sessions/visitor/events", json={"items": ["1100"]})
        assert_same_answer(second.recommend(session_id="visitor"), first.recommend(items=["1100"]))

        # Redis fails a moment after it took a write, and still no worker offers the item.
        first.change("1104", available=False)
        redis.kill()
        assert not any(first.offers("1104") for _ in range(10))


def test_a_replica_rides_out_every_failure_of_redis(models, redis, tmp_path):
    def needing_the_store():
        calls = (
            server.put("/items/1108", json={"title": "x"}),
            server.post("/sessions/a/events", json={"items": ["1100"]}),
            server.post("/recommend", json={"session_id": "a"}),
        )
        return {(call.status_code, "retry-after" in call.headers) for call in calls}

    with (
        (tmp_path / "log").open("w") as log,
        replica(models, "--redis-url", redis.url, log=log) as server,
    ):
        server.change("1104", available=False)
        with load(lambda _: ids_of(server.recommend(items=["1100"]))) as answers:
            for fail, recover in (
                (
                    lambda: redis.process.send_signal(signal.SIGSTOP),
                    lambda: redis.process.send_signal(signal.SIGCONT),
                ),
                (redis.kill, redis.start),
            ):
                fail()
                assert needing_the_store() == {(503, True)}
                eventually(lambda: not server.metric("store_up"))
                assert server.get("/health/ready").is_success
                recover()
                assert needing_the_store() == {(200, False)}

            redis.kill()
            with replica(models, "--redis-url", redis.url) as newcomer:
                assert newcomer.get("/health/ready").status_code == 503
                assert newcomer.post("/recommend", json={"items": []}).status_code == 503
                redis.start_empty()
                eventually(lambda: newcomer.get("/health/ready").is_success)
                assert not newcomer.offers("1104")
    assert all(isinstance(answer, list) and len(answer) == 10 and "1104" not in answer for answer in answers)
    text = (tmp_path / "log").read_text()
    assert ("the store is back" in text, "hunter2" in text) == (True, False)


def test_redis_on_a_full_disk_acknowledges_only_what_it_keeps(models, redis):
    with replica(models, "--redis-url", redis.url) as server:
        eventually(lambda: len(redis.client.keys("bipnet:embedding:*")) > len(KNOWN))
        size = max(path.stat().st_size for path in redis.folder.rglob("*.aof")) + 20_000
        for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, size)):
            psutil.Process(redis.process.pid).rlimit(limit, (value, value))
        with load(lambda number: server.change(f"item-{number}", title="x" * 2000)["id"]) as results:
            eventually(lambda: any(isinstance(each, httpx.HTTPError) for each in results))
    redis.kill()  # the server is gone too, so nothing can refill it
    redis.start()
    recommender, acknowledged = (
        Recommender.load(models, redis_url=redis.url),
        [*filter(lambda each: isinstance(each, str), results)],
    )
    assert acknowledged
    assert all(recommender.item(item)["title"] for item in acknowledged)
