"""Saves a run's result.json, and opens one that this or an earlier release saved."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pccsim.config.settings import Config
from pccsim.results import migration
from pccsim.results.run import SCHEMA, Run
from pccsim.support import cache
from pccsim.support.errors import PccsimError


def save(run: Run, folder: Path) -> None:
    cache.write_atomically(folder / "result.json", json.dumps(run.as_json(), indent=1) + "\n")


def read_json(file: Path, what: str, *keys: str) -> dict[str, Any]:
    """Reads one of our own files, and checks that it has a known schema and these keys."""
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
    """A finished run, with the folder that holds its files."""

    folder: Path
    data: dict[str, Any]
    """All of result.json, as it is stored."""

    @classmethod
    def load(cls, path: Path | str) -> "Result":
        file = Path(path, "result.json") if Path(path).is_dir() else Path(path)
        return cls(file.parent, read_json(file, "result", "status", "engine", "config"))

    @cached_property
    def run(self) -> Run:
        """All of result.json, checked and with types."""
        try:
            return Run.model_validate(migration.result(self.data))
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise PccsimError(
                f"{self.folder}/result.json is damaged: {place}: {problem['msg']}"
            ) from None

    @property
    def status(self) -> str:
        return str(self.data["status"])

    @property
    def engine(self) -> str:
        return str(self.data["engine"])

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def metrics(self) -> dict[str, Any]:
        """The metrics by their names. There are none if the run failed."""
        return dict(self.data.get("metrics", {}))

    @property
    def warnings(self) -> list[dict[str, str]]:
        """Each has a `kind` and a `message`."""
        return list(self.data.get("warnings", []))

    @property
    def driver(self) -> dict[str, int]:
        """The driver's counters, including any that the policy added."""
        return dict(self.run.driver)

    @property
    def tracker(self) -> dict[str, int]:
        return dict(self.run.tracker)
