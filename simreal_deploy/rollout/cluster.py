"""A link to a Dask cluster. Its workers need this package, but none of the user's files."""

import concurrent.futures
import logging
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from simreal_deploy.common.errors import InputError, SimrealError, one_line
from simreal_deploy.common.progress import Progress
from simreal_deploy.rollout.packed_files import PackedFiles

CONNECT_TIME = 10.0  # s
NO_WORKER_TIMEOUT = 300.0  # s without any worker; a cluster that scales from zero needs some
POLL = 0.05  # s

Job = TypeVar("Job")
Result = TypeVar("Result")


class Cluster:
    """The scheduler gives the jobs of a worker that dies to another."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            problem = "needs Dask; pip install 'simreal_deploy[dask]'"
            raise InputError(problem, field="--scheduler") from None
        for name in ("distributed", "distributed.client"):  # what fails is worded below
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address = address
        self._say = say
        try:
            # A client takes long to give up on a malformed address.
            if not 0 < distributed.comm.get_address_host_port(address)[1] < 2**16:
                raise ValueError("there is no such port")
            self._client = distributed.Client(address, timeout=CONNECT_TIME, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            remedy = "give the address that `dask scheduler` prints"
            problem = f"no scheduler answers at {address} ({one_line(error)}); {remedy}"
            raise InputError(problem, field="--scheduler") from None
        self._last_worker_seen = time.monotonic()
        self._warned = False
        self.threads = max(1, sum(self._client.nthreads().values()))

    def scatter(self, packed: PackedFiles) -> Any:
        """What stands for it in `run`."""
        import dask

        # As a task, which the scheduler keeps: scattered data would be lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = dask.delayed(packed, name=f"files-{packed.digest}", traverse=False)
            return self._client.compute(task)

    def run(
        self,
        work: Callable[[PackedFiles, Job], Result],
        packed: Any,
        jobs: Sequence[Job],
        progress: Progress,
    ) -> list[Result]:
        import distributed

        client = self._client
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = [client.submit(work, packed, job, pure=False) for job in jobs]
            places = {future: place for place, future in enumerate(futures)}
            results: dict[int, Result] = {}
            self._last_worker_seen = time.monotonic()
            while places:
                time.sleep(POLL)
                self._require_workers()
                for future in [future for future in places if future.done()]:
                    place = places.pop(future)
                    results[place] = future.result()
                    progress(len(results) / len(jobs))
        except distributed.KilledWorker:
            problem = "the same job ended several Dask workers; see their logs"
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

    def _require_workers(self) -> None:
        if self._client.nthreads():
            self._last_worker_seen = time.monotonic()
            self._warned = False
        elif time.monotonic() - self._last_worker_seen > NO_WORKER_TIMEOUT:
            problem = f"has had no worker for {NO_WORKER_TIMEOUT:g} s; start one"
            raise SimrealError(f"the scheduler at {self._address} {problem}")
        elif not self._warned:
            self._say(f"waiting for a worker; start one with: dask worker {self._address}")
            self._warned = True

    def close(self) -> None:
        self._client.close()
