"""The one-page report of a signed result."""

from atrio.reports.pdf.page import pdf_report

__all__ = ["pdf_report"]
