"""Runs an evaluation's jobs on a Dask cluster."""

from collections.abc import Callable, Sequence

from simreal_deploy.analysis.evaluation.job import Advance, Job, roll_out
from simreal_deploy.analysis.evaluation.workers import Workers
from simreal_deploy.rollout.cluster import Cluster
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.packed_files import Parcel
from simreal_deploy.rollout.policy_under_test import Subject


class DaskWorkers(Workers):
    def __init__(self, subject: Subject, address: str, say: Callable[[str], None]) -> None:
        parcel = Parcel.of(subject)
        self._cluster = Cluster(address, say)
        self.count, self._parcel = self._cluster.threads, self._cluster.share(parcel)

    def run(self, jobs: Sequence[Job], advance: Advance) -> list[list[Episode]]:
        return self._cluster.run(_work, self._parcel, jobs, lambda job: advance(len(job.episodes)))

    def close(self) -> None:
        self._cluster.close()


def _work(parcel: Parcel, job: Job) -> list[Episode]:
    return roll_out(parcel.opened(Subject), job)
