"""Jobs for a worker process that end badly."""

import os
import signal
import time


def die(settings, *_):
    os.kill(os.getpid(), signal.SIGKILL)


def hang(settings):
    time.sleep(600)


def stumble(settings, *_):
    raise KeyError("Sample^Heart")


def process_id(settings):
    return os.getpid()
