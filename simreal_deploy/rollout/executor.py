"""Where simulations run: in this process, in several on this machine, or on a Dask cluster."""

import contextlib
import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.progress import Progress, no_progress, part_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.cluster import Cluster
from simreal_deploy.rollout.packed_files import PackedFiles
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources, load_subject

POLL = 0.1  # s between reports of progress
CONTEXT = multiprocessing.get_context("spawn")  # a fork would copy others' threads

Subject = TypeVar("Subject", Robot, PolicyUnderTest, None)
Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Executor:
    """`Executor()` works in this process. Processes start when there first is work for several."""

    def __init__(self, processes: int = 1, cluster: Cluster | None = None) -> None:
        self._cluster = cluster
        self.workers = cluster.threads if cluster else processes
        """How many jobs can run at once."""
        self._pool: ProcessPoolExecutor | None = None
        self._shared: dict[Sources | None, Any] = {}

    def map(
        self,
        function: Callable[[Subject, Job, Progress], Result],
        subject: Subject,
        jobs: Sequence[Job],
        progress: Progress = no_progress,
    ) -> list[Result]:
        """`function(subject, job, progress)` for each job, in the jobs' order.

        Each worker loads the subject, a robot or a policy on one, once from its files. `function`
        and the jobs are pickled. A result must not depend on which worker computes it. The
        subject is None for jobs that simulate nothing.
        """
        if self._cluster:
            sources = _sources_of(subject)
            if subject is not None and sources not in self._shared:
                self._shared[sources] = self._cluster.scatter(PackedFiles.of(subject))
            work = functools.partial(_on_dask, function)
            return self._cluster.run(work, self._shared.get(sources), jobs, progress)
        if min(self.workers, len(jobs)) > 1:
            work_here = functools.partial(_in_process, function, _sources_of(subject))
            return self._on_pool(work_here, jobs, progress)
        return [
            function(subject, job, part_of(progress, done / len(jobs), (done + 1) / len(jobs)))
            for done, job in enumerate(jobs)
        ]

    def _on_pool(
        self, work: Callable[[Job], Result], jobs: Sequence[Job], progress: Progress
    ) -> list[Result]:
        if self._pool is None:
            self._jobs_done = CONTEXT.Value("d", 0.0)
            self._stop = CONTEXT.RawValue("b", 0)
            self._pool = ProcessPoolExecutor(
                self.workers, CONTEXT, _start_worker, (self._jobs_done, self._stop)
            )
        jobs_done = self._jobs_done.get_obj()  # without its lock, which a killed worker may keep
        jobs_done.value = 0.0
        try:
            futures = [self._pool.submit(work, job) for job in jobs]
            pending = set(futures)
            while pending:
                finished, pending = wait(pending, POLL, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                progress(jobs_done.value / len(jobs))
        except BrokenProcessPool:
            problem = "a worker process died, perhaps for want of memory; lower --workers"
            raise SimrealError(problem) from None
        return [future.result() for future in futures]

    def close(self) -> None:
        """Drop any work that is left."""
        if self._pool:
            self._stop.value = 1
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
        if self._cluster:
            self._cluster.close()


def _sources_of(subject: Robot | PolicyUnderTest | None) -> Sources | None:
    return None if subject is None else Sources.of(subject)


# What follows runs on the workers.

_from_parent: dict[str, Any] = {}
_load_once = functools.cache(load_subject)


def _start_worker(jobs_done: Any, stop: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _from_parent.update(jobs_done=jobs_done, stop=stop)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        with contextlib.suppress(OSError):
            parent.join()
        os._exit(1)


def _in_process(
    function: Callable[[Any, Job, Progress], Result], sources: Sources | None, job: Job
) -> Result:
    reported = 0.0

    def progress(fraction: float, doing: str = "", /) -> None:
        nonlocal reported
        if _from_parent["stop"].value:
            raise SimrealError("the work was stopped")
        with _from_parent["jobs_done"].get_lock():
            _from_parent["jobs_done"].value += fraction - reported
        reported = fraction

    progress(0.0)
    result = function(None if sources is None else _load_once(sources), job, progress)
    progress(1.0)
    return result


def _on_dask(
    function: Callable[[Any, Job, Progress], Result], packed: PackedFiles | None, job: Job
) -> Result:
    return function(None if packed is None else packed.subject(), job, no_progress)
