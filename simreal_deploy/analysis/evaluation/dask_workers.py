"""Runs jobs on a Dask cluster. Its workers need this package, but none of the user's files."""

import concurrent.futures
import logging
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from simreal_deploy.analysis.evaluation.episode import Episode
from simreal_deploy.analysis.evaluation.parcel import Parcel
from simreal_deploy.analysis.evaluation.rollout import Advance, Job, roll_out
from simreal_deploy.analysis.evaluation.subject import Subject
from simreal_deploy.analysis.evaluation.workers import Workers
from simreal_deploy.common.errors import InputError, SimrealError, one_line

CONNECT_TIME = 10.0  # s
PATIENCE = 300.0  # s without any worker; a cluster that scales from zero needs some
POLL = 0.2  # s


class DaskWorkers(Workers):
    """The scheduler gives the jobs of a worker that dies to another."""

    def __init__(self, subject: Subject, address: str, say: Callable[[str], None]) -> None:
        try:
            import dask
            import distributed
        except ImportError:
            problem = "needs Dask; pip install 'simreal_deploy[dask]'"
            raise InputError(problem, field="--scheduler") from None
        for name in ("distributed", "distributed.client"):  # what fails is worded below
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address, self._say, parcel = address, say, Parcel.of(subject)
        try:
            # A client takes long to give up on a malformed address.
            if not 0 < distributed.comm.get_address_host_port(address)[1] < 2**16:
                raise ValueError("there is no such port")
            self._client = distributed.Client(address, timeout=CONNECT_TIME, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            remedy = "give the address that `dask scheduler` prints"
            problem = f"no scheduler answers at {address} ({one_line(error)}); {remedy}"
            raise InputError(problem, field="--scheduler") from None
        self._staffed, self._warned = time.monotonic(), False
        self.count = max(1, sum(self._client.nthreads().values()))
        # As a task, which the scheduler keeps: scattered data would be lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = dask.delayed(parcel, name=f"parcel-{parcel.digest}", traverse=False)
            self._parcel = self._client.compute(task)

    def run(self, jobs: Sequence[Job], advance: Advance) -> list[list[Episode]]:
        import distributed

        client = self._client
        try:
            futures = [client.submit(_work, self._parcel, job, pure=False) for job in jobs]
            places = {future: place for place, future in enumerate(futures)}
            results: dict[int, list[Episode]] = {}
            self._staffed = time.monotonic()
            while places:
                time.sleep(POLL)
                self._watch_staff()
                for future in [future for future in places if future.done()]:
                    place = places.pop(future)
                    results[place] = future.result()
                    advance(len(jobs[place].episodes))
        except distributed.KilledWorker:
            problem = "the same episodes ended several Dask workers; see their logs"
            raise SimrealError(f"{problem}, and that they have simreal_deploy and memory") from None
        except ImportError as error:
            problem = f"a Dask worker lacks a package ({one_line(error)}); install it there"
            raise SimrealError(problem) from None
        except SimrealError:
            raise
        except Exception as error:
            # Dask has many errors for a lost link, and they share no base class.
            lost = isinstance(error, OSError | concurrent.futures.CancelledError)
            if not lost and client.status == "running" and client.scheduler is not None:
                raise
            problem = f"the scheduler at {self._address} was lost ({one_line(error)[:200]})"
            raise SimrealError(f"{problem}; start it again") from None
        return [results[place] for place in range(len(jobs))]

    def _watch_staff(self) -> None:
        if self._client.nthreads():
            self._staffed, self._warned = time.monotonic(), False
        elif time.monotonic() - self._staffed > PATIENCE:
            problem = f"has had no worker for {PATIENCE:g} s; start one"
            raise SimrealError(f"the scheduler at {self._address} {problem}")
        elif not self._warned:
            self._say(f"waiting for a worker; start one with: dask worker {self._address}")
            self._warned = True

    def close(self) -> None:
        self._client.close()


_own = threading.local()  # a worker runs jobs in threads, and a subject serves one at a time


def _work(parcel: Parcel, job: Job) -> list[Episode]:
    if getattr(_own, "digest", None) != parcel.digest:
        _own.digest, _own.folder = None, tempfile.TemporaryDirectory(prefix="simreal-")
        _own.subject = Subject(parcel.unpack(Path(_own.folder.name)))
        _own.digest = parcel.digest
    return roll_out(_own.subject, job)
