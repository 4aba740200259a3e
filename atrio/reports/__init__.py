"""Results for people and for the PACS: figures as text, pictures, DICOM SEG, SR and PDF."""
