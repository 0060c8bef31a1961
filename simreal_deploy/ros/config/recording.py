"""Refuses a recording that cannot be made, before any torque is on."""

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.share import user_path
from simreal_deploy.recording.folder import require_free, require_room, require_writable
from simreal_deploy.recording.runs import reclaimable
from simreal_deploy.ros.config.run_options import RunOptions


def check_recording(options: RunOptions, copies: int) -> None:
    """`copies` is the size in bytes of the bundles and the robot, which each recording keeps."""
    if options.record:
        folder = user_path(options.record)
        require_free(folder, "name a new folder, or use `record_runs` for a new one at each run")
        require_room(folder, copies)
    elif options.record_runs:
        folder = user_path(options.record_runs)
        require_writable(folder)
        require_room(folder, copies, reclaimable(folder))
        if 2 * copies > options.runs_cap:
            problem = (
                f"is {options.record_runs_gib:g}, but each run's bundle and robot take "
                f"{copies / 2**30:.3f} GiB; give more than twice that"
            )
            raise InputError(problem, field="record_runs_gib")
