"""What was repaired or assumed while a model was loaded."""

from simreal_deploy.common.errors import listed


class Notes:
    """One line for each kind, with the parts that it concerns."""

    def __init__(self) -> None:
        self._parts: dict[str, list[str]] = {}

    def add(self, text: str, *parts: str) -> None:
        self._parts.setdefault(text, []).extend(parts)

    def lines(self) -> list[str]:
        return [
            f"{text}: {listed(parts)}" if parts else text for text, parts in self._parts.items()
        ]
