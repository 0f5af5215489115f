"""The base of every table in a scenario file."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Immutable and validated: unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
