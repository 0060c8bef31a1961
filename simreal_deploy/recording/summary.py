"""A simulated run's recording, in a few lines."""

import math
from pathlib import Path

import numpy as np

from simreal_deploy.recording.reading.bag import Bag

_COUNTS = ("torque_clamps", "position_clamps", "speed_clamps", "dropped")


def run_summary(folder: Path) -> str:
    modes = []
    truths = []
    counts = dict.fromkeys(_COUNTS, "0")
    total = 0
    bag = Bag.open(folder)
    mode, truth, diagnostics = map(bag.find, ("mode", "sim/ground_truth", "/diagnostics"))
    for batch in bag.batches():
        total += len(batch.records.size)
        # A recorder takes each topic's messages in turn, so the file's order is not theirs.
        messages = sorted(batch.messages([mode, truth, diagnostics]), key=lambda each: each[1])
        for topic, _, message in messages:
            if topic == mode:
                modes.append(message.data)
            elif topic == diagnostics:
                pairs = (pair for status in message.status for pair in status.values)
                counts |= {pair.key: pair.value for pair in pairs if pair.key in counts}
            elif modes[-1:] == ["run"]:
                truths.append(message)
    counted = [bag.count(topic) for topic in bag.topics]
    total = total if None in counted else sum(filter(None, counted))  # images are passed over
    lines = [f"modes      {' > '.join(modes)}"]
    if truths:
        first, last = (each.pose.pose.position for each in (truths[0], truths[-1]))
        speed = np.mean([each.twist.twist.linear.x for each in truths[len(truths) // 4 :]])
        distance = math.hypot(last.x - first.x, last.y - first.y)
        lines.append(f"walked     {distance:.2f} m, at {speed:.2f} m/s once under way")
    clamps = ", ".join(f"{counts[key]} {key.partition('_')[0]}" for key in _COUNTS[:3])
    lines.append(f"clamps     {clamps}")
    lines.append(f"recording  {folder}: {total} messages, {counts['dropped']} dropped")
    return "\n".join([*lines, *(f"damage     {text}" for text in bag.damage)])
