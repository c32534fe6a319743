"""What can be set about the server, and about scoring a file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from bipnet.bundle.folders import Folder
from bipnet.bundle.names import Names

Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class DeviceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="where to score; auto prefers CUDA")


class WorkerSettings(DeviceSettings):
    workers: int = Field(1, ge=1, le=256, description="processes, each of which uses one core")
    store: Folder | None = Field(None, description="folder of the SQLite files (default: the models folder)")
    redis_url: str | None = Field(None, repr=False, description="the Redis that keeps changes and sessions")


class BatchSettings(WorkerSettings):
    k: int = Field(10, description="items for each session")
    exclude_seen: bool = Field(True, description="leave out the session's own items")
    categories: Names = Field((), description="only items of these categories, separated by commas")
    brands: Names = Field((), description="only items of these brands")
    min_price: float | None = Field(None, description="only items of this price or more")
    max_price: float | None = Field(None, description="only items of this price or less")


class ServerSettings(WorkerSettings):
    host: str = Field("127.0.0.1", min_length=1, description="address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="port to listen on; 0 takes a free one")
    allow_unauthenticated: bool = Field(False, description="listen beyond loopback without BIPNET_API_KEY")
    # They have no flags, because other users of a machine can read a command line.
    api_key: Key | None = Field(None, repr=False)
    admin_key: Key | None = Field(None, repr=False)
    admin_key_file: Path | None = Field(None, description="file of the admin key; made if it is missing")

    session_length: int = Field(200, ge=1, le=5000, description="latest events that a stored session keeps")
    session_seconds: int = Field(1800, ge=1, le=10**8, description="life of a session after its last event")
    max_sessions: int = Field(100_000, ge=1, le=10**9, description="stored sessions; past it the oldest go")
    max_queue: int = Field(512, ge=1, description="requests that may wait in a worker; more get a 503")
    metrics: bool = Field(True, description="count for Prometheus, and answer GET /metrics")

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if self.admin_key and self.admin_key == self.api_key:
            raise ValueError("BIPNET_ADMIN_KEY must differ from BIPNET_API_KEY, or any caller could write")
        return self
