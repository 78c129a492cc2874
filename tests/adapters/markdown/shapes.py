"""Texts that would be costly to format, each as a function of a number of repeats."""

LONG_URL = "https://example.com/" + "a" * 900

UNITS = [
    "> ", "- ", "[", "![", "[a](", "[a](b '", "` `` ", "`a` ", "://", "<a", "&a", "&amp;", "*", "~~a ", "~",
    "@ab ", "@ab x ", "**a** ", "a\n", "a\n\n", "- a\n", "# a\n", "> a\n", "-\n", "1. a\n", "\\*", "\\* ",
    "\\a ", "$", "$a ", "$x$ ", "$$a ", "\\(", "\\[ ", "\\begin{array}", "```\n", "<summary>", "|", "_a ",
    "a|b\n-|-\n\n", "https://a.bc/@de ", "[a](https://a.bc) ", "<https://a.bc>", "名", "😀", "\n", " ",
    "](<", ":a", "\\", "]",
]  # fmt: skip

SHAPES = {
    **{repr(unit): lambda n, unit=unit: unit * n for unit in UNITS},
    "stairs": lambda n: "".join(f"{'  ' * (step % 50)}- a\n" for step in range(n // 20)),
    "nested images": lambda n: "![" * n + "a" + "](b)" * n,
    "nested emphasis": lambda n: "*a **b " * n + "c** d* " * n,
    "brackets before markup": lambda n: "[" * 20 + "`a`" * n,
    "lazy quote": lambda n: "> " * 20 + "a\n" * n,
    "lazy list": lambda n: "123456789. " * 10 + "a\n" * n,
    "deep blank lines": lambda n: "- " * 10 + "a" + "\n" * n + "b",
    "tildes": lambda n: "a" + "~" * n,
    "columns": lambda n: "|a" * n + "\n" + "|-" * n + "\n" + "|b\n" * n,
    "long header": lambda n: f"|{'h' * 380}|{'i' * 380}|\n|-|-|\n" + "|a|b|\n" * n,
    "shorter header": lambda n: f"|{'h' * 190}|{'i' * 190}|\n|-|-|\n" + "|a|b|\n" * n,
    "styled header": lambda n: f"|{'*a* ' * 90}|\n|-|\n" + "|a\n" * n,
    "linked header": lambda n: f"|[a]({LONG_URL})|\n|-|\n" + "|a\n" * n,
    "padded cells": lambda n: f"|{'h' * 39}|\n|-:|\n" + "|a\n" * n,
    "wide cells": lambda n: "|名|称|\n|-|-|\n" + "|名|称|\n" * n,
    "breaks in a cell": lambda n: f"|a|\n|-|\n|[{'a<br>' * n}]({LONG_URL})",
    "references": lambda n: f"[1]: {LONG_URL}\n\n" + "[1] " * n,
    "label of many lines": lambda n: "[" + "a\n" * n + f"]({LONG_URL})",
    "target that grows": lambda n: "[" + "a " * n + f"](https://example.com/{'*' * 900})",
    "quoted code": lambda n: "> ```\n" + "> a\n" * n,
    "blank code": lambda n: "```\na" + " " * 10 * n + "\n" * n + "b\n```\n",
    "encoded lines": lambda n: "> **" + "a&#10;" * n + "b**",
    "marks": lambda n: "a" + "\u0301" * 10 * n,
    "formulas": lambda n: "".join(f"$\\frac{{x_{number}}}{{2}}$ " for number in range(n)),
    "formula of many lines": lambda n: "\\[\n" + "a\n" * n + "\\]",
    "open environments": lambda n: "".join(f"\\begin{{{name}}}" for name in ("math", "cases", "split")) * n,
}
