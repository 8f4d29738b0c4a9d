"""Samples, their file, and how they compare with the targets."""

import json
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from .installers import INSTALLERS, Slipway
from .measure import BenchError, Cost

FORMAT = 1
OURS, HEAT, PLAYBOOK = CLOUD_TOOLS = (Slipway.name, "Heat", "openstack.cloud")


class Race(NamedTuple):
    title: str
    least_ratio: float  # the faster peer's time over ours
    may_restart: bool = True


class CloudRace(NamedTuple):
    title: str
    least_ratios: Mapping[str, float]  # by peer


class Growth(NamedTuple):
    title: str
    sizes: tuple[int, int]
    most_ratio: float
    most_mebibytes: int


RACES = {
    "unchanged": Race("Unchanged re-run", 6, may_restart=False),
    "install": Race("First install, inert k3s, no proof", 3),
    "add-agent": Race("Adding one agent", 3, may_restart=False),
    "ready": Race("First install until Ready, stand-in", 1),
}
CLOUD_RACES = {
    "openstack-create": CloudRace("Creating 5 OpenStack servers", {HEAT: 1, PLAYBOOK: 4}),
    "openstack-unchanged": CloudRace("Unchanged OpenStack run", {PLAYBOOK: 7}),
}
GROWTHS = {
    "hosts": Growth("Unchanged re-run", (5, 50), 10, 1024),
    "planning": Growth("Validating and planning", (100, 1000), 12, 500),
}


@dataclass
class Results:
    samples: dict[str, dict[str, list[Cost]]] = field(default_factory=dict)  # by row, then by installer

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']}, not {FORMAT}")
            rows = stored["samples"].items()
            return cls({row: {name: [Cost(**c) for c in costs] for name, costs in by.items()} for row, by in rows})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BenchError(f"{path} holds no results of this benchmark: {error}") from None

    @classmethod
    def so_far(cls, path: Path | None) -> "Results":
        return cls.load(path) if path and path.exists() else cls()

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")

    def add(self, row: str, installer: str, cost: Cost) -> None:
        self.samples.setdefault(row, {}).setdefault(installer, []).append(cost)

    def costs(self, row: str, installer: str = OURS) -> list[Cost]:
        return self.samples.get(row, {}).get(installer, [])

    def median(self, row: str, installer: str = OURS) -> float:
        return statistics.median(cost.seconds for cost in self.costs(row, installer))

    def tables(self) -> str:
        """As Markdown."""
        races = [("Work", *INSTALLERS, "Times as fast", "Target", "Other load"), *self._races()]
        growths = [
            ("Work", "Small", "Large", "Growth", "Controller's processor time", "Memory", "Target", "Other load"),
            *self._growths(),
        ]
        clouds = [("Work", *CLOUD_TOOLS, "Times as fast", "Target", "Other load"), *self._cloud_races()]
        return "\n\n".join(_markdown(rows) for rows in (races, growths, clouds) if len(rows) > 1)

    @property
    def has_miss(self) -> bool:
        return any(row[-2].endswith("missed") for row in (*self._races(), *self._growths(), *self._cloud_races()))

    def _races(self) -> Iterator[tuple[str, ...]]:
        for row, race in RACES.items():
            if row not in self.samples:
                continue
            peers = [self.median(row, name) for name in self.samples[row] if name != OURS]
            ratio = min(peers) / self.median(row) if peers and self.costs(row) else None
            has_restarted = not race.may_restart and any(cost.restarts for cost in self.costs(row))
            if has_restarted or (ratio is not None and ratio < race.least_ratio):
                verdict = "missed"
            else:
                verdict = "met" if self.samples[row].keys() == INSTALLERS.keys() else "not compared with both"
            target = f"{race.least_ratio}{'' if race.may_restart else ', no restart'}: {verdict}"
            cells = (self._cell(row, name) for name in INSTALLERS)
            yield race.title, *cells, "-" if ratio is None else f"{ratio:.1f}", target, self._load(row)

    def _cloud_races(self) -> Iterator[tuple[str, ...]]:
        for row, race in CLOUD_RACES.items():
            if not all(self.costs(row, name) for name in CLOUD_TOOLS):
                continue
            ratios = {peer: self.median(row, peer) / self.median(row) for peer in (HEAT, PLAYBOOK)}
            verdict = "met" if all(ratios[peer] >= least for peer, least in race.least_ratios.items()) else "missed"
            shown = " and ".join(f"{ratio:.1f}" for ratio in ratios.values())
            target = " and ".join(str(race.least_ratios.get(peer, "none")) for peer in ratios)
            requests = {name: max(cost.tasks for cost in self.costs(row, name)) for name in CLOUD_TOOLS}
            cells = (f"{self._cell(row, name)}, {count} requests" for name, count in requests.items())
            yield race.title, *cells, shown, f"{target}: {verdict}", self._load(row)

    def _growths(self) -> Iterator[tuple[str, ...]]:
        for name, growth in GROWTHS.items():
            small, large = (f"{name}-{size}" for size in growth.sizes)
            if not (self.costs(small) and self.costs(large)):
                continue
            ratio = self.median(large) / self.median(small)
            memory = max(cost.mebibytes or 0 for cost in self.costs(large))
            verdict = "met" if ratio <= growth.most_ratio and memory < growth.most_mebibytes else "missed"
            title = f"{growth.title}, {growth.sizes[0]} and {growth.sizes[1]:,} nodes"
            target = f"{growth.most_ratio}, {growth.most_mebibytes:,} MiB: {verdict}"
            spent = (statistics.median(cost.controller_seconds for cost in self.costs(row)) for row in (small, large))
            processor = " and ".join(f"{seconds:.1f} s" for seconds in spent)
            cells = self._cell(small), self._cell(large), f"{ratio:.1f}", processor, f"{memory} MiB"
            yield title, *cells, target, self._load(small, large)

    def _cell(self, row: str, installer: str = OURS) -> str:
        costs = self.costs(row, installer)
        if not costs:
            return "not run"
        seconds = [cost.seconds for cost in costs]
        notes = [f"{min(seconds):.1f} to {max(seconds):.1f}, {len(costs)} runs" if len(costs) > 1 else "1 run"]
        if restarts := max(cost.restarts or 0 for cost in costs):
            notes.append(f"restarts {restarts} nodes")
        return f"{self.median(row, installer):.1f} s ({'; '.join(notes)})"

    def _load(self, *rows: str) -> str:
        loads = [cost.other_cores for row in rows for costs in self.samples[row].values() for cost in costs]
        return f"{min(loads):.1f} to {max(loads):.1f} cores"


def _markdown(rows: list[tuple[str, ...]]) -> str:
    heading, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *body])
