"""The store that replicas share. Each call is one script, so it is atomic and takes one round trip."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, cast
from urllib.parse import urlsplit

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bipnet.bundle.errors import SettingsError, StoreError
from bipnet.service.stores.interface import (
    FORMAT_VERSION,
    PAGE,
    Change,
    Cursor,
    Page,
    SessionLimits,
    require_format,
)

TIMEOUT_SECONDS = 0.4
CHANGE_KEYS = ["bipnet:changes", "bipnet:changes:order", "bipnet:changes:filling"]
SESSIONS = "bipnet:sessions"
SESSION = "bipnet:session:"
EMBEDDING = "bipnet:embedding:"


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            if not url.startswith("unix:"):
                int(urlsplit(url).path.strip("/") or 0)  # the client would take a name for database 0
            # By default the client would wait a minute for a hung server, and send a write twice.
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
            )
            self._client.connection_pool.make_connection()  # checks the URL's options, and does not connect
        except (ValueError, TypeError, redis.RedisError):  # their messages may quote the password
            raise SettingsError("the Redis URL should look like redis://:PASSWORD@HOST:6379/0") from None
        self._scripts = {
            script.name.removesuffix(".lua"): self._client.register_script(script.read_text())
            for script in files(__package__).joinpath("scripts").iterdir()
        }

    def write(self, values: Mapping[str, str], after: int) -> int:
        return self._merge([(key, value) for key, value in values.items()], after)

    def restore(self, changes: Sequence[Change]) -> None:
        self._merge([(key, value, str(stamp)) for key, value, stamp in changes], None)

    def read(self, cursor: Cursor) -> Page:
        version, epoch, position, anew, filling, keys, stamped = self._run("read", CHANGE_KEYS, *cursor, PAGE)
        require_format(version, "Redis")
        changes = []
        for key, entry in zip(keys, stamped, strict=True):
            stamp, _, value = entry.decode().partition(" ")
            changes.append(Change(key.decode(), value, int(stamp)))
        return Page(changes, Cursor(epoch.decode(), position), bool(anew), bool(filling))

    def weaknesses(self) -> list[str]:
        with _reaching():
            info = self._client.info()
        risks = [] if info.get("aof_enabled", 1) else ["Redis has `appendonly no`: a restart loses changes"]
        if info.get("maxmemory_policy", "").startswith("allkeys"):
            risks.append("Redis has an `allkeys` eviction policy, which can drop catalogue changes")
        return risks

    def append(self, events: Sequence[tuple[str, list[str]]], limits: SessionLimits) -> list[int]:
        keys = [SESSIONS, *(SESSION + session for session, _ in events)]
        latest = orjson.dumps([added[-limits.length :] for _, added in events])
        lengths: list[int] = self._run(
            "append", keys, latest, limits.length, _ms(limits.seconds), limits.sessions
        )
        return lengths

    def sessions(self, ids: Sequence[str]) -> list[list[str]]:
        found = self._run("sessions", [SESSION + session for session in ids])
        return [[event.decode() for event in events] for events in found]

    def forget(self, ids: Sequence[str]) -> None:
        self._run("forget", [SESSIONS, *(SESSION + session for session in ids)])

    def cache(self, values: Mapping[str, bytes], seconds: float) -> None:
        self._run("cache", [EMBEDDING + key for key in values], *values.values(), _ms(seconds))

    def cached(self, keys: Sequence[str]) -> list[bytes | None]:
        with _reaching():
            return cast(list[bytes | None], self._client.mget([EMBEDDING + key for key in keys]))

    def _merge(self, changes: Sequence[tuple[str, ...]], after: int | None) -> int:
        floor = "" if after is None else after
        version, stamp = self._run("merge", CHANGE_KEYS, orjson.dumps(changes), floor, FORMAT_VERSION)
        require_format(version, "Redis")
        return int(stamp)

    def _run(self, script: str, keys: list[str], *arguments: str | bytes | int) -> Any:
        with _reaching():
            return self._scripts[script](keys, arguments)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise StoreError(f"Redis: {error}") from None


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
