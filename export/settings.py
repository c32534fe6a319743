"""What can be set about the batch job."""

from pydantic import BaseModel, ConfigDict, Field

INDEX_ABOVE = 100_000  # items; twice the size at which it overtakes the scan, which misses nothing


class JobSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    warm_start: bool = Field(False, description="start from the live version's weights where that is sound")
    force: bool = Field(False, description="make it live even if it is worse or its data has shrunk")
    keep_versions: int = Field(
        5, ge=1, description="newest versions to keep, besides the live one and the one before"
    )
    index_above: int = Field(INDEX_ABOVE, ge=100, description="items past which an index replaces the scan")
