"""simreal console"""

from typing import Annotated

import typer

from simreal_deploy.cli.options import NamespaceOption


def console_command(
    namespace: NamespaceOption = "",
    lan: Annotated[
        bool, typer.Option("--lan", help="For a run that is open to the network.")
    ] = False,
) -> None:
    """Watch and drive a robot that is already running, from this terminal."""
    from simreal_deploy.ros.console.attach import attach

    attach(namespace, lan=lan)
