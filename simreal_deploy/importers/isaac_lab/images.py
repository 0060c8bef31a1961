"""The observation functions that give images: Isaac Lab's, mjlab's and Project Instinct's."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.images import FAR_AWAY, add_image
from simreal_deploy.importers.isaac_lab.arithmetic import fold
from simreal_deploy.importers.isaac_lab.cameras import Cameras, Sensor
from simreal_deploy.importers.isaac_lab.config import TermConfig, is_stock, short_name
from simreal_deploy.importers.isaac_lab.instinct_images import FUNCTIONS, InstinctImage
from simreal_deploy.importers.unknown_keys import note_unknown_keys

_ALONG_RAYS = "distance_to_camera"
DATA_TYPES = ("rgb", "depth", "distance_to_image_plane", _ALONG_RAYS)
_USUAL_TYPES = {
    "image": "rgb",
    "stacked_image": "rgb",
    "image_rgb": "rgb",
    "image_depth": "depth",
    "camera_rgb": "rgb",
    "camera_depth": "depth",
}
_OWN_NETWORK = (
    "runs a frozen network that is no part of the export; export that network too, and add it "
    "to a written policy.yaml as an encoder"
)
_UNMEASURED = "which no camera measures; train on rgb or depth"


class _Params(ExportSection):
    data_type: str | None = None
    convert_perspective_to_orthogonal: bool = False
    normalize: bool = True
    mean: Number | None = None
    invalid_value: Number = 0.0
    max_depth: Positive | None = None
    tanh_scale: Positive | None = None
    channel_first: bool = False
    frame_stack: Annotated[int, Field(ge=1, le=64)] = 1
    cutoff_distance: Positive | None = None
    min_depth: NotNegative = 0.01
    sensor_name: str | None = None


class Images:
    def __init__(self, draft: Draft, cameras: Cameras, scene: dict[str, Any]) -> None:
        self._draft = draft
        self._cameras = cameras
        self._scene = scene

    def sensor_of(self, config: TermConfig) -> str | None:
        """The camera that a term reads, if it reads one."""
        params = config.params
        names = [params.sensor_cfg.name] if params.sensor_cfg else []
        names += [each for each in (params.model_extra or {}).values() if isinstance(each, str)]
        function = short_name(config.func)
        if not params.sensor_cfg and (function in FUNCTIONS or "image" in function.split("_")):
            names += ["tiled_camera" if is_stock(config.func) else "camera"]
        return next((name for name in names if name in self._cameras), None)

    def block(self, label: str, config: TermConfig, name: str) -> blocks.HistoryBlock:
        """`--term` may give the `steps`, in place of the function's."""
        draft = self._draft
        sensor = self._cameras.read(name)
        function = short_name(config.func)
        given = draft.overrides.take_term(label)
        if "steps" not in given and function not in FUNCTIONS:
            _require_known(label, config)
        extra = config.params.model_extra or {}
        with located(field="params"):
            params = parse(_Params, extra)
        stack: Entry = {"ages": list(reversed(range(params.frame_stack)))}
        usual = _USUAL_TYPES.get(function) if is_stock(config.func) else None
        data_type = params.data_type or usual or self._only_type(name)
        own = None
        if function in FUNCTIONS:
            own = InstinctImage(draft, label, config, name, self._scene[name])
            data_type = own.data_type
            stack["ages"] = own.ages(sensor.camera.get("rate"))
        elif params.frame_stack > 1 and not params.channel_first:
            stack["stack"] = "last"
        if data_type not in DATA_TYPES:
            raise InputError(f"reads {data_type}, {_UNMEASURED}", field="params.data_type")
        if data_type == _ALONG_RAYS and params.convert_perspective_to_orthogonal:
            data_type = "depth"
        if "steps" in given:
            steps = self._after_the_sensor(label, given.pop("steps"), sensor, data_type)
        elif own:
            steps = sensor_steps(sensor, data_type, FAR_AWAY) + own.steps()
            steps += _arithmetic(config) + _layout(data_type, first=True)
        else:
            note_unknown_keys(draft, extra, _Params.model_fields, f"{label}.params")
            steps = self._stock(label, config, sensor, data_type, params) + _arithmetic(config)
            steps += _layout(data_type, first=params.channel_first or function == "camera_rgb")
        camera = {"kind": "rgb" if data_type == "rgb" else "depth"} | sensor.camera
        stack["ages"] = [age + config.delay_min_lag for age in stack["ages"]]
        length = given.pop("history", max(config.history_length, 1))
        term = {"term": "image", "image": add_image(draft, name, camera, steps)} | stack | given
        return blocks.HistoryBlock([term], length)

    def _after_the_sensor(self, label: str, steps: Any, sensor: Sensor, data_type: str) -> Any:
        """An author's function began with the sensor's output, whose steps its code lacks."""
        if not isinstance(steps, list):
            return steps
        stated = [each.get("step") if isinstance(each, dict) else each for each in steps]
        own = sensor_steps(sensor, data_type, FAR_AWAY)
        if sensor.miss is None:  # only the function's code says what became of infinity
            own = [each for each in own if each["step"] != "invalid"]
        if own := [each for each in own if each["step"] not in stated]:
            names = listed(each["step"] for each in own)
            what = f"{label}'s steps follow the sensor's own, which give its {data_type}: {names}"
            self._draft.assume(what, "`steps` in policy.yaml")
        along_rays = [each for each in steps if each in ("ray_distance", {"step": "ray_distance"})]
        return [*along_rays, *own, *(each for each in steps if each not in along_rays)]

    def _only_type(self, name: str) -> str:
        types = self._scene[name]["data_types"]
        if not isinstance(types, list | tuple) or len(types) != 1:
            raise InputError(f"does not say which of {name}'s images it reads; add a `data_type`")
        return str(types[0])

    def _stock(
        self, label: str, config: TermConfig, sensor: Sensor, data_type: str, params: _Params
    ) -> list[Entry]:
        function = short_name(config.func)
        if data_type == "rgb":
            mean = "image" if params.mean is None else params.mean
            centred = [] if function == "camera_rgb" else [{"step": "normalise", "mean": mean}]
            return [{"step": "rescale", "range": [0, 255]}, *centred] if params.normalize else []
        if function == "camera_depth":
            if (cutoff := params.cutoff_distance) is None:
                raise InputError("is missing; give training's env.yaml", field="cutoff_distance")
            return [
                *sensor_steps(sensor, data_type, 0.0),
                {"step": "clip", "range": [params.min_depth, cutoff]},
                {"step": "rescale", "range": [0, cutoff]},
            ]
        if not params.normalize:
            miss = FAR_AWAY if config.clip else sensor.camera.get("far", 0.0)
            if sensor.miss is None and not config.clip:
                what = f"in {label}, no hit reads {miss:g}, where training had no finite value"
                self._draft.assume(what, "the step `invalid` in policy.yaml")
            return sensor_steps(sensor, data_type, miss)
        steps = sensor_steps(sensor, data_type, params.invalid_value)
        if limit := params.max_depth:
            steps += [{"step": "clip", "range": [-np.inf, limit]}]
            steps += [{"step": "rescale", "range": [0, limit]}]
        elif params.tanh_scale:
            steps += [{"step": "rescale", "range": [0, params.tanh_scale]}, {"step": "tanh"}]
            steps += [{"step": "normalise", "mean": 0.5}]
        return steps


def _require_known(label: str, config: TermConfig) -> None:
    function = short_name(config.func)
    if not is_stock(config.func):
        raise InputError(
            f"{function} is the author's own, so what it does to the image is only in its code; "
            f"give that as --term '{label}={{steps: [...]}}' (see docs/cameras.md)"
        )
    if function == "image_features":
        raise InputError(f"image_features {_OWN_NETWORK}")
    if function not in _USUAL_TYPES:
        raise InputError(f"{function} gives an image {_UNMEASURED}")


def sensor_steps(sensor: Sensor, data_type: str, miss: float) -> list[Entry]:
    """The sensor's output. `miss` takes the place of infinity."""
    if data_type == "rgb":
        return []
    no_hit = miss if sensor.miss is None else sensor.miss
    invalid = pruned(step="invalid", no_hit=no_hit, above=sensor.camera.get("far"))
    return [{"step": "ray_distance"}, invalid] if data_type == _ALONG_RAYS else [invalid]


def _layout(data_type: str, *, first: bool) -> list[Entry]:
    """One channel lies in memory alike, wherever its axis is."""
    return [{"step": "channels_first"}] if first and data_type == "rgb" else []


def _arithmetic(config: TermConfig) -> list[Entry]:
    """The observation manager's modifiers, clip and scale."""
    (folded,) = fold(config, [{"term": "image"}])
    offset, scale = folded.get("offset", 0.0), folded.get("scale", 1.0)
    if isinstance(scale, list):
        raise InputError("differs within an image; give the `steps` with --term", field="scale")
    steps: list[Entry] = [{"step": "normalise", "mean": -offset}] if offset else []
    if "clip" in folded:
        steps.append({"step": "clip", "range": folded["clip"]})
    if scale != 1:
        steps.append({"step": "rescale", "range": [0, 1], "to": [0, scale]})
    return steps
