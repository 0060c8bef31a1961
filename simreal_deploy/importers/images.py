"""Adds a camera's image to a draft, whatever framework describes it."""

from simreal_deploy.importers.draft import Draft, Entry

# By kind. These are the names that RealSense's and Orbbec's drivers use, or nearly so.
_TOPICS = {"depth": "depth/image_rect_raw", "rgb": "color/image_raw"}
FAR_AWAY = 1e6  # m, for a miss that training left infinite


def add_image(draft: Draft, sensor: str, camera: Entry, steps: list[Entry]) -> str:
    """Gives its name: `depth` or `rgb`, and with a number for any further one."""
    kind = camera["kind"]
    same = [name for name, image in draft.images.items() if image["camera"] == camera]
    for name in same:
        if draft.images[name]["steps"] == steps:
            return name
    count = sum(image["camera"]["kind"] == kind for image in draft.images.values())
    name = f"{kind}_{count + 1}" if count else kind
    topic = f"camera{f'_{count + 1}' if count else ''}/{_TOPICS[kind]}"
    topic = draft.images[same[0]]["topic"] if same else topic
    draft.images[name] = {"topic": topic, "camera": camera, "steps": steps}
    draft.assume(
        f"on hardware, the image {name} of the sensor {sensor} is on the topic {topic}",
        f"images.{name}.topic in policy.yaml",
    )
    return name


def as_tensor(observation: Entry) -> Entry | None:
    """The entry of `image_inputs` for an observation that is one image and nothing else."""
    first, *others = observation["terms"]
    length = first.get("history") or observation.get("history", {}).get("length", 1)
    stack = {key: value for key, value in first.items() if key not in ("term", "history")}
    if others or first["term"] != "image" or not set(stack) <= {"image", "ages", "stack"}:
        return None
    if length > 1 and stack.get("stack") == "last":
        return None
    ages = [old + age for old in reversed(range(length)) for age in stack.get("ages", [0])]
    return stack | {"ages": ages}
