"""Gathers samples, and shows their medians as Markdown tables."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import median


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    times_floor: float | None = None
    """Sidegate's target, as a multiple of the floor."""
    at_most: float | None = None
    at_least: float | None = None
    decimals: int = 0

    def on(self, platform):
        return replace(self, title=f"{platform}: {self.title}")

    def show(self, value):
        usual = {"s": 2, "ms": 1, "×": 2}.get(self.unit, 0) if value < 100 else 0
        return f"{value:,.{self.decimals or usual}f} {self.unit}".strip()


class Report:
    def __init__(self, names):
        self.names = names
        self._samples = defaultdict(lambda: defaultdict(list))

    def add(self, row, name, value):
        self._samples[row][name].append(value)

    def own(self, row, value):
        self.add(row, "Sidegate", value)

    def figures(self, row):
        return {name: median(values) for name, values in self._samples.get(row, {}).items()}

    def missed(self):
        return [row for row in self._samples if not self._meets(row)]

    def tables(self):
        compared = [["Measure", *self.names, "Sidegate ÷ floor", "Target"]]
        own = [["Measure", "Sidegate", "Target"]]
        for row in self._samples:
            figures = self.figures(row)
            if "Floor" in figures:
                cells = [row.show(figures[name]) if name in figures else "" for name in self.names]
                ratio = f"{figures['Sidegate'] / figures['Floor']:.2f}" if row.times_floor else ""
                compared.append([row.title, *cells, ratio, self._verdict(row)])
            else:
                own.append([row.title, row.show(figures["Sidegate"]), self._verdict(row)])
        return "\n\n".join(_markdown(*table) for table in (compared, own) if len(table) > 1)

    def _meets(self, row):
        figures = self.figures(row)
        if row.at_least is not None:
            return figures["Sidegate"] >= row.at_least
        limit = row.times_floor * figures["Floor"] if row.times_floor else row.at_most
        return limit is None or figures["Sidegate"] <= limit

    def _verdict(self, row):
        most = row.times_floor or row.at_most
        if most is None and row.at_least is None:
            return ""
        target = f"≥ {row.at_least:,}" if most is None else f"≤ {most:,}"
        return f"{target}: {'met' if self._meets(row) else '**missed**'}"


def _markdown(head, *rows):
    rule = ["---", *["--:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))
