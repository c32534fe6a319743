"""What holds for both stores, and then what is particular to each."""

import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bipnet.bundle.errors import SettingsError, StoreError
from bipnet.service.ledger import encode
from bipnet.service.stores import open_store
from bipnet.service.stores.interface import PAGE, Change, Cursor, SessionLimits, read_all
from tests.service.live import eventually

LIMITS = SessionLimits(length=3, seconds=60, sessions=4)
AWKWARD = [
    "a",
    "A",
    "a b",
    "a/b",
    "nul\0a",
    "nul\0b",
    "'; --",
    '"\\',
    "\u00e4\U0001f97e",
    "line\n",
    "format",
    "*",
]


class Place:
    """Where a store keeps its data."""

    def __init__(self, folder, redis):
        self.folder, self.redis = folder, redis

    def open(self):
        return open_store(self.folder, self.redis and self.redis.url)

    def wipe(self):
        if self.redis:
            self.redis.client.flushall()
        else:
            (self.folder / "changes.sqlite").unlink()

    def size(self):
        if self.redis:
            return sum(
                self.redis.client.memory_usage(key) for key in self.redis.client.keys("bipnet:changes*")
            )
        return sum(path.stat().st_size for path in self.folder.iterdir())

    def claim_format(self, version):
        if self.redis:
            self.redis.client.hset("bipnet:changes", "format", version)
        else:
            with closing(sqlite3.connect(self.folder / "changes.sqlite")) as database:
                database.execute(f"PRAGMA user_version = {version}")


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    return Place(tmp_path / "store", request.getfixturevalue("redis") if request.param == "redis" else None)


@pytest.fixture
def store(place):
    return place.open()


def prices(**values):
    return dict(encode(item, "price", value) for item, value in values.items())


def held(store):
    return {key: value for key, value, _ in read_all(store, Cursor()).changes}


def test_a_reader_gets_each_change_once_and_only_the_latest_of_a_key(place, store):
    other, cursor = place.open(), Cursor()
    first = store.write(prices(a=1, b=2), after=0)
    second = other.write(prices(a=3), after=0)
    page = read_all(other, cursor)
    assert sorted(page.changes) == [(*encode("a", "price", 3), second), (*encode("b", "price", 2), first)]
    assert abs(first / 1e6 - time.time()) < 60
    assert other.read(page.cursor)[:3] == ([], page.cursor, False)
    store.write(prices(c=4), after=0)
    assert [change[:2] for change in other.read(page.cursor).changes] == [encode("c", "price", 4)]


def test_stamps_rise_though_a_clock_was_ahead(store):
    ahead = int((time.time() + 3600) * 1e6)
    assert store.write(prices(a=1), after=ahead) == ahead + 1
    store.restore([Change(*encode("a", "price", 2), ahead + 50)])
    assert store.write(prices(a=3), after=0) == ahead + 51
    assert held(store) == prices(a=3)


def test_restoring_in_any_order_keeps_the_latest(place, store):
    seeded = random.Random(0)
    changes = [
        Change(*encode(seeded.choice(AWKWARD), "title", f"{stamp} \0\u00e4"), stamp) for stamp in range(1, 99)
    ]
    for _ in range(3):
        shuffled = seeded.sample(changes * 2, 2 * len(changes))
        for start in range(0, len(shuffled), 20):
            store.restore(shuffled[start : start + 20])
        assert held(store) == {key: value for key, value, _ in changes}
        cursor = read_all(store, Cursor()).cursor
        store.restore(changes)
        assert store.read(cursor).changes == []
        place.wipe()


def test_many_changes_come_in_pages(store):
    values = prices(**{str(number): number for number in range(2 * PAGE + 1)})
    store.write(values, after=0)
    assert len(store.read(Cursor()).changes) == PAGE
    assert held(store) == values


def test_writers_at_once_lose_nothing(place):
    def write(number):
        return place.open().write(prices(**{str(number): number}), after=0)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(write, range(24)))) == 24
    assert len(held(place.open())) == 24


def test_storage_grows_with_items_and_not_with_updates(place, store):
    sizes = []
    for turn in range(60):
        store.write(prices(**{str(number): 100 + turn for number in range(300)}), after=0)
        sizes.append(place.size())
    assert sizes[-1] < 1.5 * sizes[2]


def test_a_reader_is_told_when_the_store_has_lost_its_changes(place, store):
    store.write(prices(a=1), after=0)
    cursor = read_all(store, Cursor()).cursor
    place.wipe()
    assert store.read(cursor).anew
    store.write(prices(b=1, c=1), after=0)
    assert store.read(cursor).anew
    assert held(place.open()) == prices(b=1, c=1)


def test_a_newer_format_is_neither_read_nor_written(place, store):
    store.write(prices(a=1), after=0)
    place.claim_format(2)
    for call in (held, lambda other: other.write(prices(a=2), after=0)):
        with pytest.raises(StoreError, match="upgrade bipnet"):
            call(place.open())
    place.claim_format(1)
    assert held(store) == prices(a=1)


def test_sessions_keep_their_latest_events_until_forgotten(store):
    store.forget(["a"])
    assert store.sessions(["a"]) == [[]]
    assert store.append([("a", ["1"]), ("b", ["x"]), ("a", ["2", "3", "4"])], LIMITS) == [1, 1, 3]
    assert store.sessions(["a", "c", "b"]) == [["2", "3", "4"], [], ["x"]]
    store.forget(["a", "c"])
    assert store.sessions(["a", "b"]) == [[], ["x"]]


def test_the_oldest_sessions_make_way_and_any_text_is_an_id(store):
    for name in AWKWARD:
        store.append([(name, [name])], LIMITS)
        assert store.sessions([name, name]) == [[name], [name]]
    assert store.sessions(AWKWARD) == [[]] * (len(AWKWARD) - 4) + [[name] for name in AWKWARD[-4:]]


def test_sessions_expire_and_changes_do_not(store):
    store.write(prices(a=1), after=0)
    store.append([("kept", ["1"]), ("lapsed", ["1"])], LIMITS)
    store.append([("lapsed", ["2"])], LIMITS._replace(seconds=0.05))
    time.sleep(0.1)
    assert store.sessions(["kept", "lapsed"]) == [["1"], []]
    assert store.append([("lapsed", ["3"])], LIMITS) == [1]
    assert held(store) == prices(a=1)


def test_reading_sqlite_leaves_no_file(tmp_path):
    store = open_store(tmp_path, None)
    assert (held(store), store.sessions(["a"])) == ({}, [[]])
    assert not list(tmp_path.iterdir())


def test_busy_sessions_do_not_hold_up_sqlite_writes(tmp_path):
    store = open_store(tmp_path, None)
    store.append([("a", ["1"])], LIMITS)
    with closing(sqlite3.connect(tmp_path / "sessions.sqlite")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        store.write(prices(a=1), after=0)
        with pytest.raises(StoreError, match="locked"):
            store.append([("a", ["2"])], LIMITS)
    assert held(store) == prices(a=1)


def test_redis_caches_bytes_until_they_expire(redis, tmp_path):
    store = open_store(tmp_path, redis.url)
    store.cache({"kept": b"\0\xff"}, 60)
    store.cache({"lapsed": b"1"}, 0.05)
    time.sleep(0.1)
    assert store.cached(["kept", "lapsed", "never"]) == [b"\0\xff", None, None]


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_sessions_that_fill_redis_do_not_crowd_out_changes(redis, tmp_path, policy):
    store, refusals = open_store(tmp_path, redis.url), 0
    store.write(prices(a=1), after=0)
    redis.client.config_set("maxmemory", "3mb", "maxmemory-policy", policy)
    for number in range(60):
        try:
            store.append([(str(number), ["x" * 100_000])], LIMITS._replace(sessions=1000))
        except StoreError:
            refusals += 1
    assert refusals or redis.client.info()["evicted_keys"]
    store.write(prices(b=2), after=0)
    assert held(store) == prices(a=1, b=2)


def test_redis_as_shipped_survives_a_kill_and_a_reader_notices_the_restart(redis, tmp_path):
    store = open_store(tmp_path, redis.url)
    store.write(prices(a=1), after=0)
    cursor = read_all(store, Cursor()).cursor
    redis.kill()
    with pytest.raises(StoreError):
        held(store)
    redis.start()
    assert (store.read(cursor).anew, held(store), store.weaknesses()) == (True, prices(a=1), [])
    eventually(lambda: not store.read(cursor).filling)
    redis.client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru")
    assert len(store.weaknesses()) == 2
    redis.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreError, match="Timeout"):
        held(store)


@pytest.mark.parametrize(
    "url", ["", "localhost:6379", "redis://:hunter2@host:port", "redis://:hunter2@h?x=1", "redis://h/shop"]
)
def test_a_bad_redis_url_is_named_without_its_password(tmp_path, url):
    with pytest.raises(SettingsError, match="Redis URL") as caught:
        open_store(tmp_path, url)
    assert "hunter2" not in str(caught.value)
