"""The agent.yaml beside an export: what rsl_rl adds between the network and the task."""

from pathlib import Path

from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.isaac_lab.config import Agent


def read_agent(draft: Draft, export: Export) -> Agent:
    """Also gives the draft its action clip."""
    folder = draft.origin.parent
    places: list[Path] = [
        folder / (draft.origin.stem.replace("env", "agent") + ".yaml"),
        folder / "agent.yaml",
        folder.resolve().parent / "params/agent.yaml",
    ]
    path = next((each for each in places if each.is_file() and each != draft.origin), None)
    document = export.document(path) if path else {}
    agent = parse(Agent, document, path)
    if {"clip_actions", "num_steps_per_env"} & set(document):
        given = draft.overrides.take("action_clip")
        limit = agent.clip_actions if given is None else given
    else:
        what = "with no agent.yaml of rsl_rl to say otherwise, training did not clip actions"
        limit = draft.setting("action_clip", 0, what)
    if limit:
        draft.action["clip"] = [-limit, limit]
    if agent.normalises and not {"Sub", "Div", "BatchNormalization"} & draft.network.operators:
        draft.assume(
            "training normalised observations, but the network has no such step, so it is taken "
            "to be folded into the weights; if the export lost it, the policy will fail",
            "--network",
        )
    return agent
