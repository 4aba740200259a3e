"""The outbox that takes signed results to the EHR, the archive and the PACS."""
