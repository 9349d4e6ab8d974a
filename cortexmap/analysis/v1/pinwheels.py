"""Pinwheels: where they are and how dense."""

from ...core import Findings, Measure
from .subject import Subject


def pinwheels(subject: Subject) -> Findings:
    table, spacing = subject.pinwheels, subject.spacing
    if table is None:
        return Findings()
    findings = Findings(tables={"pinwheels": table})
    findings.measures["pinwheel_count"] = Measure(value=len(table["x"]))
    if spacing:
        area = subject.field("orientation").spectrum.area
        findings.measures["column_spacing"] = Measure(value=spacing)
        findings.measures["pinwheel_density"] = Measure(value=len(table["x"]) * spacing**2 / area)
    return findings
