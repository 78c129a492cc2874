"""Says what another machine or a pod lacks, for `doctor`."""

from collections.abc import Callable

from adapters.diagnosis import Finding
from core.workspace.far.report import Report


def equipment(
    subject: str, report: Report, *, fine: str, installing: str, sandbox_fix: Callable[[str], str]
) -> list[Finding]:
    findings = []
    if missing := ", ".join(report.missing):
        findings.append(Finding(subject, "failed", f"lacks {missing}", installing))
    if (problem := report.no_sandbox) and "bubblewrap" not in report.missing:
        detail = f"has no sandbox, so each command needs approval: {problem}"
        findings.append(Finding(subject, "warning", detail, sandbox_fix(problem)))
    return findings or [Finding(subject, "ok", f"{fine}, and bubblewrap runs commands there")]
