"""The browser side: login, worklist, and the review mode that runs inside OHIF."""
