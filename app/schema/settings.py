"""The service's settings. Each is read from a `DENSIGRAPH_*` variable."""

from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import ByteSize, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from densigraph.algorithms.machine import usable_cores, usable_memory
from densigraph.app.schema.errors import Refusal

ENV_PREFIX = "DENSIGRAPH_"
INTERPRETER_BYTES = 400_000_000
"""The memory outside the budget: Python, its libraries and the compiled kernels."""
_LEAST_BUDGET = 64 << 20


@lru_cache(64)
def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _default_budget() -> ByteSize:
    """70% of the usable memory, or less where that would leave the interpreter too little."""
    usable = usable_memory()
    return ByteSize(max(min(usable * 7 // 10, usable - INTERPRETER_BYTES), _LEAST_BUDGET))


class Settings(BaseSettings):
    """docs/operations.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: user_data_path("densigraph"))
    example: bool = False

    api_key: SecretStr | None = None
    read_api_key: SecretStr | None = None
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    threads: int = Field(default_factory=usable_cores, ge=1)
    memory_budget: ByteSize = Field(default_factory=_default_budget, gt=0)
    max_body_size: ByteSize = Field(ByteSize(2 << 30), gt=0)
    max_json_size: ByteSize = Field(ByteSize(64 << 20), gt=0)
    max_result_rows: int = Field(10_000_000, ge=1)
    max_tasks: int = Field(128, ge=1)
    max_large_runs: int = Field(2, ge=1)
    task_timeout: float = Field(6 * 3600, gt=0)
    query_timeout: float = Field(120, gt=0)
    stall_timeout: float = Field(300, gt=0)
    result_ttl: float = Field(3600, gt=0, le=365 * 86400)
    shutdown_grace: int = Field(3, ge=0)

    dask_scheduler: str | None = Field(None, pattern=r"^((tcp|tls)://)?[^\s/@]+:\d{1,5}$")
    dask_min_seconds: float = Field(1, ge=0)
    dask_timeout: float = Field(20, gt=0, le=86400)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets DENSIGRAPH_PORT=tcp://HOST:PORT if a Service is named densigraph."""
        if isinstance(port, str) and port.startswith("tcp://"):
            raise PydanticUseDefault
        return port

    @field_validator("api_key", "read_api_key")
    @classmethod
    def _require_a_secret(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key is None:
            return None
        key = SecretStr(key.get_secret_value().strip())
        if not key.get_secret_value():
            raise ValueError("the key is only spaces")
        if key == info.data.get("api_key"):
            raise ValueError("the read-only key must differ from the read-write key")
        return key

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _lower(cls, word: str) -> str:
        return word.lower()


def load_settings(**options: Any) -> Settings:
    """The settings from the environment, overridden by the options that are not None."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"{ENV_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
