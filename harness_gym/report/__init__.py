"""The one report: a self-contained page, with its figures as JSON and its episodes as CSV."""

from harness_gym.report.report import Report
from harness_gym.report.sections import IntervalPlot, LinePlot, Section, Series, Table

__all__ = ["IntervalPlot", "LinePlot", "Report", "Section", "Series", "Table"]
