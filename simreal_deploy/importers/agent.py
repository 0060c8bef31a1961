"""The agent.yaml beside an export: what rsl_rl adds between the network and the task."""

import glob
from pathlib import Path
from typing import Any

from simreal_deploy.common.schema import Positive, parse
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export, ExportSection
from simreal_deploy.importers.file_names import plain_name


class Agent(ExportSection):
    """rsl_rl's settings."""

    clip_actions: Positive | None = None
    obs_groups: Any = None
    empirical_normalization: Any = None
    policy: Any = None
    actor: Any = None

    @property
    def normalises(self) -> bool:
        """Each release of rsl_rl has moved this setting."""
        places = ((self.policy, "actor_obs_normalization"), (self.actor, "obs_normalization"))
        flags = [part.get(key) for part, key in places if isinstance(part, dict)]
        return any(flag is True for flag in (self.empirical_normalization, *flags))

    @property
    def groups(self) -> list[str]:
        """The observation groups that the deployed network takes, end to end."""
        sets = self.obs_groups if isinstance(self.obs_groups, dict) else {}
        chosen = sets.get("student") or sets.get("actor") or sets.get("policy")
        return [str(name) for name in chosen] if isinstance(chosen, list) else ["policy"]


def agent_file(origin: Path, export: Export) -> Path | None:
    """The agent.yaml of the run that this file is from."""
    name = plain_name(origin)
    paired = [glob.escape(name.replace("env", "agent"))] if name.endswith(".yaml") else []
    path = export.beside(origin, *paired, "agent.yaml")
    return path if path and path.stat().st_size else None  # some are published empty


def read_agent(draft: Draft, export: Export, *, optional: bool = False) -> Agent:
    """Read rsl_rl's settings, and give the draft its action clip.

    They are `optional` beside a file that describes a whole controller.
    """
    path = agent_file(draft.origin, export)
    document = export.document(path) if path else {}
    agent = parse(Agent, document, path)
    if optional or {"clip_actions", "num_steps_per_env"} & set(document):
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
