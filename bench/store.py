"""Outcomes by group and case, which a file can keep for a later run."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from bench.case import Case, Contender, Failure, Outcome, Timing
from bench.libraries import GOKERN, LIBRARIES

_BY_NAME = {library.name: library for library in (GOKERN, *LIBRARIES)}


@dataclasses.dataclass
class Store:
    setting: str
    """The machine and the versions, which all outcomes share."""
    entries: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_text()))
        except (OSError, TypeError, ValueError) as error:
            raise SystemExit(f"{path} is not a file that --keep wrote: {error}") from None

    @classmethod
    def resume(cls, path: Path, setting: str) -> Self:
        store = cls.read(path) if path.exists() else cls(setting)
        if store.setting != setting:
            raise SystemExit(
                f"{path} was timed under other conditions; delete it or name another file.\n"
                f"then: {store.setting}\nnow:  {setting}"
            )
        return store

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".part")  # Ctrl-C leaves the old file whole.
        draft.write_text(json.dumps(dataclasses.asdict(self), default=float))
        draft.replace(path)

    def has(self, group: str) -> bool:
        return any(name.startswith(f"{group}: ") for name in self.entries)

    def get(self, group: str, case: Case) -> Outcome | None:
        entry = self.entries.get(f"{group}: {case.name}")
        if entry is None:
            return None
        outcome = Outcome(case, entry["traffic"], entry["flops"], entry["lane_bytes"], {})
        for library, code, variant, fields in entry["results"]:
            result = Failure(**fields) if "reason" in fields else Timing(**fields)
            outcome.results[Contender(_BY_NAME[library], code, variant)] = result
        return outcome

    def add(self, group: str, outcome: Outcome) -> Outcome:
        """Keep an outcome, and return it with the kept results of the libraries that it lacks."""
        if earlier := self.get(group, outcome.case):
            timed = {contender.library for contender in outcome.results}
            outcome.results.update(r for r in earlier.results.items() if r[0].library not in timed)
        self.entries[f"{group}: {outcome.case.name}"] = {
            "traffic": int(outcome.traffic),
            "flops": int(outcome.flops),
            "lane_bytes": outcome.lane_bytes,
            "results": [
                (contender.library.name, contender.code, contender.variant, vars(result))
                for contender, result in outcome.results.items()
            ],
        }
        return outcome
