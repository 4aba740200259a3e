"""Work for a worker process to import."""

import os

from atrio.batch.work import Outcome


def die_on_seven(job):
    if job.name == "7":
        os._exit(9)
    return [Outcome({"study": job.name, "status": "measured"})]
