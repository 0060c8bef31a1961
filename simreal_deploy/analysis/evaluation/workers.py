"""Where jobs run: in this process, or in several on this machine."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from typing import Any

from simreal_deploy.analysis.evaluation.job import Advance, Job, roll_out
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.processes import CONTEXT, deaths_explained, start_pool

POLL = 0.1  # s


class Workers(ABC):
    count = 1
    """How many jobs can run at once."""

    @abstractmethod
    def run(self, jobs: Sequence[Job], advance: Advance) -> list[list[Episode]]:
        """The episodes of each job, in the jobs' order."""

    def close(self) -> None:  # noqa: B027 - optional
        """Drop any work that is left."""


class LocalWorkers(Workers):
    """Processes are started when there first is work for more than one."""

    def __init__(self, subject: PolicyUnderTest, count: int = 1) -> None:
        self._subject = subject
        self.count = count
        self._pool: ProcessPoolExecutor | None = None
        self._told = 0.0

    def run(self, jobs: Sequence[Job], advance: Advance) -> list[list[Episode]]:
        if min(self.count, len(jobs)) <= 1:
            return [roll_out(self._subject, job, advance) for job in jobs]
        if self._pool is None:
            self._done = CONTEXT.Value("d", 0.0)
            self._stop = CONTEXT.RawValue("b", 0)
            self._pool = start_pool(self.count, functools.partial(_begin, self._done, self._stop))
        with deaths_explained():
            futures = [self._pool.submit(_work, self._subject.sources, job) for job in jobs]
            pending = set(futures)
            while pending:
                finished, pending = wait(pending, POLL, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                done = self._done.get_obj().value  # a killed worker may have kept the lock
                advance(done - self._told)
                self._told = done
        return [future.result() for future in futures]

    def close(self) -> None:
        if self._pool:
            self._stop.value = 1
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


_shared: dict[str, Any] = {}


def _begin(done: Any, stop: Any) -> None:
    _shared.update(done=done, stop=stop)


def _advance(episodes: float) -> None:
    if _shared["stop"].value:
        raise SimrealError("the evaluation was stopped")
    with _shared["done"].get_lock():
        _shared["done"].value += episodes


_subject = functools.cache(PolicyUnderTest)


def _work(sources: Sources, job: Job) -> list[Episode]:
    _advance(0.0)
    return roll_out(_subject(sources), job, _advance)
