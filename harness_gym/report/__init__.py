"""The one report: a self-contained page, with its figures as JSON and its episodes as CSV."""

from harness_gym.report.report import Report
from harness_gym.report.result import Result
from harness_gym.report.sections import Finding, IntervalPlot, LinePlot, Section, Series, Table

__all__ = ["Finding", "IntervalPlot", "LinePlot", "Report", "Result", "Section", "Series", "Table"]
