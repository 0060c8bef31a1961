"""Times the reader on a synthetic recording of a 29-joint robot.

python benchmarks/read_bag.py FOLDER [SECONDS]    (it is written first, if it is not there)
"""

import resource
import sys
import time
from pathlib import Path

from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.log import stream_log

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.long_recording import write_long_recording


def timed(label, work):
    wall = time.perf_counter()
    cpu = time.process_time()
    result = work()
    wall = time.perf_counter() - wall
    cpu = time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{label:<9} {wall:6.1f} s, {cpu:6.1f} s of CPU, peak {peak} MiB: {result}", flush=True)


def main():
    folder = Path(sys.argv[1])
    seconds = float(sys.argv[2]) if sys.argv[2:] else 3600.0
    if not folder.exists():
        timed("written", lambda: write_long_recording(folder, seconds))
    bag = Bag.open(folder)
    topics = [topic for topic in bag.topics if topic != "/diagnostics"]
    timed("blocks", lambda: f"{sum(map(len, bag.blocks(topics)))} messages")
    timed("table", lambda: f"{sum(map(len, stream_log(folder)))} rows")


if __name__ == "__main__":
    main()
