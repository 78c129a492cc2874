import pytest

from adapters.markdown import escape, mend, tail
from adapters.markdown.parse import parse
from adapters.markdown.runs import text_of


@pytest.mark.parametrize(
    "template",
    [
        r"\(X\)",
        r"\( X \)",
        r"\[X\]",
        "\\[\nX\n\\]",
        "$X$",
        "$ X $",
        "$$X$$",
        "$$\nX\n$$",
        "\\begin{equation*}\nX\n\\end{equation*}",
    ],
)
def test_every_delimiter_is_read(show, template):
    (screen,) = show("So " + template.replace("X", r"\frac{1}{2} \times 6") + ".")
    assert (screen.text, screen.spans) == ("So 1/2 × 6.", [])


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\rightarrow", "→"),
        ("x", "x"),
        ("a*b*c", "a*b*c"),
        ("f(x) = 2x + 1", "f(x) = 2x + 1"),
        (r"\frac{a+b}{2c}", "(a+b)/(2c)"),
        (r"\frac12 x", "(1/2) x"),
        (r"2\frac{1}{2}", "2(1/2)"),
        (r"\frac{1}{2}\frac{3}{4}", "(1/2)(3/4)"),
        (r"\frac{\frac{a}{b}}{c}", "(a/b)/c"),
        (r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", "x = (-b ± √(b² - 4ac))/(2a)"),
        (r"e^{i\pi} + x_{n+1}^2 + v_\text{max}", "e^(iπ) + xₙ₊₁² + vₘₐₓ"),
        (r"\sum_{i=1}^{n} i", "∑ᵢ₌₁ⁿ i"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", "lim_(x→0) (sin x)/x"),
        (r"O(n \log n)", "O(n log n)"),
        (r"\sin^2\theta + \cos(x)", "sin² θ + cos(x)"),
        (r"\sqrt[3]{8} \ne \sqrt{2}x", "∛8 ≠ √(2)x"),
        (r"90^\circ, 5\%, \$3, 1{,}000", "90°, 5%, $3, 1,000"),
        (r"x \in \mathbb{R} \text{ if max_n}", "x ∈ ℝ if max_n"),
        (r"\left( \hat{y} \right) \le \binom{n}{k}", "(ŷ) ≤ C(n, k)"),
        (r"\sqrt{2}\pi + \sqrt{3}", "√(2)π + √3"),
        (r"\boxed{42}", "[ 42 ]"),
        (r"0.\overline{3}", "0.3\u0305"),
        (r"\begin{pmatrix} a & b \\ c & d \end{pmatrix}", "(a, b; c, d)"),
        (r"\begin{cases} 1 & x > 0 \\ 0 & \text{否则} \end{cases}", "{1, x > 0; 0, 否则}"),
        (r"\begin{aligned} a &= b \\[2pt] &= c \end{aligned}", "a = b\n= c"),
    ],
)
def test_a_formula_keeps_its_meaning(show, latex, text):
    assert [screen.text for screen in show(f"${latex}$")] == [text]


@pytest.mark.parametrize(
    "source",
    [
        r"$\unheard{x}$",
        r"\(\frac{1}\)",
        r"\(x^{2\)",
        r"\(\d+\)",
        r"$$\underbrace{a}_{b}$$",
        r"$\vec{AB}$",
        r"\(\frac{1}{",
        r"\(" + "{" * 600 + "x^2" + "}" * 600 + r"\)",
    ],
    ids=lambda source: source[:20],
)
def test_what_cannot_be_converted_stays_intact_as_code(show, source):
    assert show(f"See {source}")[0].of("code") == [source]


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $6",
        "$5-$6, $7/$8, US$9 or 10$ and 11$",
        "价格是$5，折后$4。",
        "from $5 to 6$",
        "$ 5 or $ 6",
        "Rated $$ to $$$, or $$$$",
        "echo $HOME/$USER:$PATH ${a}${b} $1$2 $(pwd)/$@ $? $#",
        "kill $$ and then echo $$",
        "$a = $b + $c;",
        r"$HOME\docs and $env:TEMP\logs",
        r"It costs $5 and lies in C:\temp",
        "$ cd src\n$ make",
        "https://example.com/?$top=1&$x$",
    ],
)
def test_money_and_shell_variables_stay(show, text):
    (screen,) = show(text)
    assert (screen.text, screen.of("code")) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("\\[\na\n=\nb\n- c\n\n+ d\n\\]", "a = b - c + d"),
        ("1. Then:\n   $$\n   x^2\n   $$\n2. **$y_1$**", "1. Then:\n   x²\n2. y₁"),
        ("> $$\n> a^2\n> $$", "a²"),
        ("| f | g |\n|-|-|\n| $|x|$ | \\(\\pi\\) |", "f    g\n---  -\n|x|  π"),
        ("Pay $5 for $x^2$, the $n$th.", "Pay $5 for x², the nth."),
        ("面积为$\\pi r^2$。", "面积为π r²。"),
        ("`$x^2$` and\n```\n\\(a^2\\)\n```\n\n    $y^2$", "$x^2$ and\n\n\\(a^2\\)\n\n$y^2$"),
        (r"See \[1\] \(optional\)", "See [1] (optional)"),
        ("$x$ \ufdd07\ufdd1 &#xfdd0;", "x \ufffd7\ufdd1 \ufffd"),
    ],
)
def test_formulas_among_other_markup(show, markdown, text):
    assert [screen.text for screen in show(markdown)] == [text]


@pytest.mark.parametrize(
    "text", [r"\(x^2\)", "[x = 1]", "$x$", r"\begin{math}x\end{math}", "C:*", r"C:\a\_b"]
)
def test_escaped_text_is_never_a_formula_or_a_path(text):
    assert text_of(parse(escape(text))) == text


def test_no_moment_of_a_stream_shows_latex_outside_code():
    answer = "**So \\(a*b^2\\)** and $\\alpha_1$:\n\n$$\n\\frac{a}{b}\n=\nc\n$$\n\n\\[\n\\sqrt{x}\n\\]\nDone"
    for end in range(1, len(answer) + 1):
        prose = text_of(run for run in parse(mend(answer[:end])) if not run.style.code)
        assert not any(mark in prose for mark in ("{", "^", "**", "`", "\\al", "\\fr")), answer[:end]


def test_a_preview_does_not_start_inside_a_formula():
    text = "word " * 20 + "$$ a^2 + b^2 $$ and so on, and so on, to $$ c^2 $$"
    assert text_of(parse(tail(text, 44))) == "…a² + b² and so on, and so on, to c²"
