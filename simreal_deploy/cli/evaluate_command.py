"""simreal evaluate"""

import dataclasses
import json
from typing import Annotated

import typer

from simreal_deploy.cli.options import PluginOption, RobotOption, WorldOption


def evaluate_command(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name.")],
    robot: RobotOption,
    world: WorldOption = "",
    command: Annotated[str, typer.Option(help="Such as 0.5,0,0. Unset: drawn.")] = "",
    duration: Annotated[float, typer.Option(help="s of each episode.")] = 10.0,
    episodes: int = 100,
    seed: int = 0,
    end_effector: Annotated[str | None, typer.Option(metavar="BODY")] = None,
    plugin: PluginOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Run a policy many times in a simulated world, behind the guard, and say how it fares."""
    from simreal_deploy.analysis.evaluation.plan import Plan
    from simreal_deploy.analysis.evaluation.rollout import roll_out
    from simreal_deploy.analysis.evaluation.subject import Sources, Subject
    from simreal_deploy.sim.world import World

    subject = Subject(Sources(bundle, robot, plugin or ()))
    plan = Plan(
        subject,
        World.load(world),
        command=command,
        duration=duration,
        episodes=episodes,
        seed=seed,
        end_effector=end_effector,
    )
    done = [episode for job in plan.jobs(1) for episode in roll_out(subject, job)]
    if as_json:
        print(json.dumps({"episodes": list(map(dataclasses.asdict, done)), "assumed": plan.notes}))
    else:
        print(f"{sum(not episode.fell for episode in done)} of {len(done)} survived")
