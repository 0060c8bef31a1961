from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import segment_dataset
from simreal_deploy.robot.command import KD, KP, TARGET_POS
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.methods.least_squares.clip_sampler import ClipSampler


def ramp(time, **more):
    """Of the elbow alone, whose position and target are the time."""
    time = np.asarray(time, dtype=float)
    column = time[:, None]
    columns = {
        "joint_pos": column,
        "target_pos": column,
        "kp": 0 * column + 5,
        "kd": 0 * column + 1,
    }
    return Log(path=Path("ramp.npz"), time=time, joint_names=["elbow"], columns=columns | more)


def test_a_gap_breaks_a_log_and_an_absent_joint_is_named(arm):
    runs, notes = replayable_segments(ramp([0, 0.01, 0.02, 5, 5.01]), arm)
    assert [run.rows for run in runs] == [slice(0, 3), slice(3, 5)]
    assert np.isnan(runs[0].measured["joint_pos"][:, 0]).all()
    assert "shoulder: not in the log" in notes[-1]


def test_a_motor_that_is_off_has_no_gains(arm):
    (run,), _ = replayable_segments(ramp([0, 0.01], torque_enable=np.array([[True], [False]])), arm)
    assert run.commands[:, [KP, KD], 1].tolist() == [[5, 1], [0, 0]]


@pytest.mark.parametrize(("dropped", "field"), [("kp", "kp"), ("target_pos", "target_pos")])
def test_a_log_without_commands_or_gains_is_refused(arm, dropped, field):
    log = ramp([0, 0.01])
    columns = {name: values for name, values in log.columns.items() if name != dropped}
    with pytest.raises(InputError, match=f"ramp.npz: {field}: is missing"):
        replayable_segments(replace(log, columns=columns), arm)


def test_a_clip_has_each_tick_s_mean_command_and_ends_with_its_run(arm):
    runs, _ = replayable_segments(ramp([0, 0.01, 0.02, 0.03]), arm)
    clips = SegmentBatch.cut(runs, [(0, 0.01)], 0.032, 0.008, stride=1)
    targets = clips.commands[0, clips.lead :, TARGET_POS, 1]
    assert targets == pytest.approx([0.01, 0.0175, 0.025, 0.03])
    positions = clips.measured["joint_pos"][0, :, 1]
    assert positions == pytest.approx([0.01, 0.018, 0.026, np.nan, np.nan], nan_ok=True)
    assert clips.measured["joint_vel"][0, 0, 1] == pytest.approx(1.0)


def test_each_sample_is_either_fitted_or_held_back(arm):
    runs, _ = replayable_segments(ramp(np.arange(800) / 100), arm)
    dataset = segment_dataset(runs, 1.0)
    fitted = dataset.training
    held = dataset.validation
    assert (len(fitted), len(held)) == (6, 2)
    assert np.array_equal(np.sort(np.concatenate([s.time for s in fitted + held])), runs[0].time)
    with pytest.raises(InputError, match="too short"):
        segment_dataset(runs, 10.0)


def test_no_fitted_clip_reaches_into_validation_data(arm):
    time = np.concatenate([np.arange(330), 1000 + np.arange(117)]) / 100
    sampler = ClipSampler(arm, replayable_segments(ramp(time), arm)[0], 0.0, 0, 2.0)
    fitted, held = (
        c.measured["joint_pos"][..., 1] for c in (sampler.training(99), sampler.validation(99))
    )
    assert np.nanmin(np.abs(fitted.reshape(-1, 1) - held.ravel())) > 0.009
