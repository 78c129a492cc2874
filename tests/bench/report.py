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

    def on(self, platform):
        return replace(self, title=f"{platform}: {self.title}")

    def show(self, value):
        decimals = {"s": 2, "ms": 1}.get(self.unit, 0) if value < 100 else 0
        return f"{value:,.{decimals}f} {self.unit}".strip()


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
        limit = row.times_floor * figures["Floor"] if row.times_floor else row.at_most
        return limit is None or figures["Sidegate"] <= limit

    def _verdict(self, row):
        if (target := row.times_floor or row.at_most) is None:
            return ""
        return f"≤ {target:,}: {'met' if self._meets(row) else '**missed**'}"


def _markdown(head, *rows):
    rule = ["---", *["--:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))
