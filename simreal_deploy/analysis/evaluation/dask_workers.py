"""Runs an evaluation's jobs on a Dask cluster."""

from collections.abc import Callable, Sequence

from simreal_deploy.analysis.evaluation.job import Advance, Job, roll_out
from simreal_deploy.analysis.evaluation.workers import Workers
from simreal_deploy.rollout.cluster import Cluster
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.packed_files import PackedFiles
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest


class DaskWorkers(Workers):
    def __init__(self, subject: PolicyUnderTest, address: str, say: Callable[[str], None]) -> None:
        packed = PackedFiles.of(subject)
        self._cluster = Cluster(address, say)
        self.count = self._cluster.threads
        self._packed = self._cluster.share(packed)

    def run(self, jobs: Sequence[Job], advance: Advance) -> list[list[Episode]]:
        return self._cluster.run(_work, self._packed, jobs, lambda job: advance(len(job.episodes)))

    def close(self) -> None:
        self._cluster.close()


def _work(packed: PackedFiles, job: Job) -> list[Episode]:
    return roll_out(packed.opened(PolicyUnderTest), job)
