"""InstinctLab's image terms, and the fixed steps among a camera's `noise_pipeline`."""

from typing import Annotated, Any

from pydantic import Field

from simreal_deploy.common.errors import InputError, listed, located, unknown
from simreal_deploy.common.schema import Number, Positive, Range, parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Count, TermConfig, short_name

FUNCTIONS = ("visualizable_image", "delayed_visualizable_image")
_FIXED = ("crop_and_resize", "gaussian_blur_noise", "depth_normalization")
_RANDOM = (
    *("depth_contour_noise", "depth_artifact_noise", "depth_stero_noise"),
    *("depth_sky_artifact_noise", "random_gaussian_noise", "range_based_gaussian_noise"),
    *("stereo_too_close_noise", "LatencyNoiseModel", "SensorDeadNoiseModel"),
)
Frames = Annotated[int, Field(ge=0, le=1000)]


class _Params(ExportSection):
    data_type: str = "rgb"
    history_skip_frames: Frames = 0
    num_output_frames: Frames = 0
    delayed_frame_ranges: tuple[Frames, Frames] = (0, 0)


class _Stage(ExportSection):
    func: str
    crop_region: tuple[Count, Count, Count, Count] = (0, 0, 0, 0)
    resize_shape: tuple[Count, Count] | None = None
    kernel_size: Count = 3
    sigma: Positive = 1.0
    depth_range: Range = (0.0, 10.0)
    normalize: bool = True
    output_range: tuple[Number, Number] = (0.0, 1.0)


class _Sensor(ExportSection):
    noise_pipeline: dict[str, _Stage] = Field(default_factory=dict)
    data_histories: dict[str, Frames] = Field(default_factory=dict)


class InstinctImage:
    """A term's data type is the camera's, and then perhaps `_noised` and `_history`."""

    def __init__(
        self, draft: Draft, label: str, config: TermConfig, name: str, sensor: dict[str, Any]
    ) -> None:
        self._draft = draft
        self._label = label
        self._field = f"scene.{name}"
        self._delayed = short_name(config.func).startswith("delayed")
        with located(field="params"):
            self._params = parse(_Params, config.params.model_extra or {})
        with located(draft.origin, self._field):
            self._sensor = parse(_Sensor, sensor)
        self._kept = self._params.data_type.removesuffix("_history")
        self.data_type = self._kept.removesuffix("_noised")

    def ages(self, rate: float | None) -> list[int]:
        """In ticks, oldest first. `rate` is the camera's, if it is below the policy's."""
        params = self._params
        skip = max(params.history_skip_frames, 1)
        if self._kept == params.data_type:
            return [0]
        if self._delayed:
            least, most = params.delayed_frame_ranges
            if least != most:
                what = f"{self._label}, trained {least} to {most} frames late, has the least lag"
                self._draft.assume(what, "its `ages` in policy.yaml")
            frames = [least + skip * at for at in range(max(params.num_output_frames, 1))][::-1]
        else:
            frames = list(range(self._sensor.data_histories.get(self._kept, 1) - 1, -1, -skip))
        return [round(frame * self._draft.rate / rate) if rate else frame for frame in frames]

    def steps(self) -> list[Entry]:
        """In the order of the pipeline's keys."""
        pipeline = self._sensor.noise_pipeline if self._kept != self.data_type else {}
        steps = []
        random = []
        for key, stage in pipeline.items():
            function = short_name(stage.func)
            if function in _RANDOM:
                random.append(key)
            elif function in _FIXED:
                steps += _steps(function, stage)
            else:
                remedy = f"or give all the steps as --term '{self._label}={{steps: [...]}}'"
                raise InputError(
                    f"{unknown('step', function, _FIXED)}; {remedy}",
                    file=self._draft.origin,
                    field=f"{self._field}.noise_pipeline.{key}",
                )
        if random:
            what = f"training's imitations of a real camera's faults are left out: {listed(random)}"
            self._draft.assume(what, "--term")
        return steps


def _steps(function: str, stage: _Stage) -> list[Entry]:
    if function == "gaussian_blur_noise":
        return [{"step": "blur", "size": stage.kernel_size, "sigma": stage.sigma}]
    if function == "depth_normalization":
        limits = list(stage.depth_range)
        rescale = {"step": "rescale", "range": limits, "to": list(stage.output_range)}
        return [{"step": "clip", "range": limits}, *([rescale] if stage.normalize else [])]
    sides = zip(("top", "bottom", "left", "right"), stage.crop_region, strict=True)
    steps = [pruned(step="crop", **{side: pixels or None for side, pixels in sides})]
    if stage.resize_shape:
        height, width = stage.resize_shape
        steps.append({"step": "resize", "width": width, "height": height, "method": "bilinear"})
    return steps
