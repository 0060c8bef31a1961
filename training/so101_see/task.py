"""The camera, the cube and the arm's pose, as the bundle states them."""

from typing import Any

from simreal_deploy.policy.images.spec import ImageSpec

FOLDED = {"shoulder_pan": 0.0, "shoulder_lift": -1.2, "elbow_flex": 0.9, "wrist_flex": 1.2}
"""rad. The arm starts here, where it hides no cube from the camera."""
SIDE = 0.03  # m, of the cube
HOVER = 0.03  # m from the cube's centre up to the goal, which leaves 1.5 cm above its top
AREA = {"x": (0.17, 0.29), "y": (-0.15, 0.15)}  # m, in which the cube lies
WIDTH, HEIGHT = 64, 48  # pixels that the network sees

IMAGE: dict[str, Any] = {
    "topic": "camera/color/image_raw",
    # It faces the arm across the table, 0.85 rad down. Averaging a frame of twice the size makes
    # edges as soft as those of a real camera's image, shrunk.
    "camera": {
        "kind": "rgb",
        "width": 2 * WIDTH,
        "height": 2 * HEIGHT,
        "fov": [1.0472, 0.8173],
        "rate": 10,
        "mount": {"pos": [0.48, 0.0, 0.36], "quat": [0.0, -0.41232, 0.0, 0.91104]},
    },
    "steps": [
        {"step": "resize", "width": WIDTH, "height": HEIGHT, "method": "area"},
        {"step": "rescale", "range": [0, 255]},
        "channels_first",
    ],
    "max_age": 0.5,
}
SPEC = ImageSpec.model_validate(IMAGE)
CUBE: dict[str, Any] = {
    "size": SIDE,
    "pos": [*({"uniform": list(ends)} for ends in AREA.values()), SIDE / 2],
    "rpy": [0, 0, {"uniform": [-0.785, 0.785]}],
    "mass": 0.02,
    "colour": [0.1, 0.7, 0.2],
}
