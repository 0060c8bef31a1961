"""One episode of an evaluation, run again to be filmed."""

from simreal_deploy.analysis.evaluation.evaluate import Evaluation
from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.rendering.footage import Footage
from simreal_deploy.rendering.rollout_footage import RolloutFootage
from simreal_deploy.rollout.episode import Episode

SAME_TIME = 0.1  # s within which two failures count as the same


def choose_episode(result: Evaluation, wanted: int | None) -> tuple[Episode, str]:
    """The episode to show, and words that say which it is."""
    if wanted is not None:
        return result.episodes[wanted], f"episode {wanted}"
    if failed := next((each for each in result.episodes if each.fell), None):
        return failed, f"episode {failed.index}, the first that failed"
    return result.episodes[0], "episode 0, as none failed"


def film(plan: EvaluationPlan, episode: Episode) -> tuple[Footage, str]:
    """The footage, and a warning if the episode ended otherwise this time."""
    taken = RolloutFootage(f"episode {episode.index}")
    job = plan.job(range(episode.index, episode.index + 1))
    (again,) = roll_out(plan.subject, job, watch=taken.take)
    warning = ""
    if again.cause != episode.cause or abs(again.duration - episode.duration) > SAME_TIME:
        warning = (
            f"run alone, the episode {_ending(again)}, though in the evaluation it "
            f"{_ending(episode)}: a network may round differently in a batch, or draw at random"
        )
    return taken.footage(f"{again.cause}: {again.detail}" if again.fell else ""), warning


def _ending(episode: Episode) -> str:
    return (
        f"ended by {episode.cause} after {episode.duration:.2f} s" if episode.fell else "survived"
    )
