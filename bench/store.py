"""The peers' results, kept between runs so that only gokern need be timed again."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from bench.case import Case, Contender, Failure, Timing


class Store:
    """Results by case and code, valid under given conditions. With no path, none is kept."""

    def __init__(self, path: Path | None, conditions: str) -> None:
        self._path = path
        self._conditions = conditions
        self._cases: dict[str, dict[str, dict[str, Any]]] = {}
        if path is None or not path.exists():
            return
        try:
            content = json.loads(path.read_text())
            recorded, self._cases = content["conditions"], content["cases"]
        except (KeyError, TypeError, ValueError):
            raise SystemExit(f"{path} is not a file of stored timings") from None
        if recorded != conditions:
            raise SystemExit(
                f"{path} was timed under other conditions; delete it or name another file.\n"
                f"then: {recorded}\nnow:  {conditions}"
            )

    def get(self, case: Case, contender: Contender) -> Timing | Failure | None:
        fields = self._cases.get(case.name, {}).get(_key(contender))
        if fields is None:
            return None
        return Failure(**fields) if "reason" in fields else Timing(**fields)

    def put(self, case: Case, contender: Contender, result: Timing | Failure) -> None:
        self._cases.setdefault(case.name, {})[_key(contender)] = dataclasses.asdict(result)

    def save(self) -> None:
        if self._path is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_name(self._path.name + ".part")  # Ctrl-C leaves the old file whole.
        draft.write_text(json.dumps({"conditions": self._conditions, "cases": self._cases}))
        draft.replace(self._path)


def _key(contender: Contender) -> str:
    return f"{contender.library.name}: {contender.code}"
