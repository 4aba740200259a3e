"""The browser side: login, worklist, models, and the review mode that runs inside OHIF."""
