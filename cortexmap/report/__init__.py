"""Figures and pages."""

from .writing import report_format, write_report

__all__ = ["report_format", "write_report"]
