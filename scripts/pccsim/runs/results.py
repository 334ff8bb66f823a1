"""A finished run, as read from its folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.runs.runner import SCHEMA
from pccsim.support.errors import PccsimError


def read_json(file: Path, what: str, *keys: str) -> Json:
    """One of our own files, which has a schema number."""
    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise PccsimError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise PccsimError(f"{file} is damaged: {error}") from None
    if not isinstance(data, dict) or not isinstance(data.get("schema"), int):
        raise PccsimError(f"{file} is not a {what} of pccsim's")
    if data["schema"] > SCHEMA:
        raise PccsimError(f"{file} has schema {data['schema']}, so a newer pccsim wrote it")
    if missing := [key for key in keys if key not in data]:
        raise PccsimError(f"{file} is damaged: it has no {missing[0]}")
    return data


@dataclass(frozen=True)
class Result:
    folder: Path
    data: Json
    """All of result.json."""

    @classmethod
    def load(cls, path: Path | str) -> "Result":
        file = Path(path, "result.json") if Path(path).is_dir() else Path(path)
        return cls(file.parent, read_json(file, "result", "status", "engine", "config"))

    @property
    def status(self) -> str:
        return str(self.data["status"])

    @property
    def engine(self) -> str:
        return str(self.data["engine"])

    @cached_property
    def config(self) -> Config:
        stored = self.data["config"]
        try:
            # A result with no sample.method was sampled on gem5 alone.
            sample = {"method": "gem5" if stored["sample"]["enabled"] else "auto"}
            return Config.model_validate({**stored, "sample": sample | stored["sample"]})
        except (ValueError, KeyError, TypeError) as error:
            cause = " ".join(str(error).splitlines()[1:3]) or error
            raise PccsimError(f"{self.folder}/result.json has a damaged config: {cause}") from None

    @property
    def metrics(self) -> dict[str, int]:
        """Empty if the run failed."""
        return dict(self.data.get("metrics", {}))

    @property
    def warnings(self) -> list[Json]:
        """Each has a `kind` and a `message`."""
        return list(self.data.get("warnings", []))

    @property
    def driver(self) -> dict[str, int]:
        """The kernel's counters, a policy's own among them."""
        return dict(self.data.get("driver", {}))

    @property
    def tracker(self) -> dict[str, int]:
        return dict(self.data.get("tracker", {}))
