"""What can be set about the server."""

from pydantic import BaseModel, ConfigDict, Field


class ServerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = Field("127.0.0.1", min_length=1, description="address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="port to listen on; 0 takes a free one")
    workers: int = Field(1, ge=1, le=256, description="processes, each of which uses one core")
    allow_unauthenticated: bool = Field(False, description="listen beyond loopback without BIPNET_API_KEY")
    # It has no flag, because other users of a machine can read a command line.
    api_key: str | None = Field(None, min_length=1, repr=False)
