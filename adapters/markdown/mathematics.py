"""Showing one text's formulas: as readable mathematics where that is faithful, and otherwise as code."""

from adapters.markdown import formulas
from adapters.markdown.formulas import Formula
from adapters.markdown.runs import Run, Style

_LONGEST = 1500
_ALLOWANCE = 5000
"""Conversion is slow, so a text's formulas stay as code once this many characters have been converted."""
_OVERHEAD = 10


class Mathematics:
    def __init__(self, found: list[Formula]) -> None:
        self._formulas = found
        self._allowance = _ALLOWANCE
        self._converted: dict[str, str | None] = {}

    def as_written(self, code: str) -> str:
        return formulas.put_back(code, self._formulas)

    def shown(self, runs: list[Run]) -> list[Run]:
        """Returns the runs with each slot filled by its formula."""
        if not self._formulas:
            return runs
        shown = []
        for text, style in runs:
            for piece in [self.as_written(text)] if style.code else formulas.pieces(text, self._formulas):
                shown.append(Run(piece, style) if isinstance(piece, str) else self._run(piece, style))
        return shown

    def _run(self, formula: Formula, style: Style) -> Run:
        if formula.finished and (text := self._readable(formula.latex)):
            return Run(text, style)
        source = "\n".join(line.strip() for line in formula.source.split("\n"))
        return Run(source, Style(code=True, heading=style.heading, quote=style.quote))

    def _readable(self, latex: str) -> str | None:
        if latex not in self._converted and len(latex) <= min(_LONGEST, self._allowance):
            from adapters.markdown.latex import readable

            self._allowance -= len(latex) + _OVERHEAD
            self._converted[latex] = readable(latex)
        return self._converted.get(latex)
