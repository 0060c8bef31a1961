"""Former names, until their importers move to `recording.segment_batch`."""

from simreal_deploy.recording.segment_batch import VALIDATION_ONE_IN, SegmentBatch, bin_centres

Clips = SegmentBatch
HOLD_BACK = VALIDATION_ONE_IN
midway = bin_centres
