"""A walking policy on the Unitree emulator, in real time: our stack, and then two baselines.

Latency is from the driver's having read a state to its answer's being on the wire.
A long --duration with --alone is the endurance run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import yaml
from rosbags.highlevel import AnyReader

from simreal_deploy.common.share import find_robot

HERE = Path(__file__).parent
QUANTILES = ("p50", "p99", "p99.9")
WARM = 2.0  # s of running, after which CPU time and memory count
LOOKS = 10
LONG = 120.0  # s, from which each process's memory is shown over time
PROCESSES = {
    "policy": ("policy_node", "plain_stack.py policy"),
    "bridge": (),  # the second process of that name
    "robot": ("robot_node", "plain_stack.py robot"),
    "takeover": ("servo.takeover",),
    "servo": ("simreal_deploy.servo", "careful_stack.py"),
    "recorder": ("recorder_node",),
    "emulator": ("drivers.emulation",),
}


def start(*words: object) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_for_run(process: subprocess.Popen) -> None:
    lines = []
    for line in process.stdout:
        lines.append(line)
        if line.split()[-1:] == ["run"]:
            return
    sys.exit("".join(lines))


def watch(duration: float) -> dict[str, float]:
    """Cores and memory of each process that descends from this one."""
    time.sleep(WARM)
    found = {}
    for child in psutil.Process().children(recursive=True):
        words = " ".join(child.cmdline())
        name = next((n for n, marks in PROCESSES.items() if any(m in words for m in marks)), None)
        found["bridge" if name == "policy" and name in found else name] = child
    found.pop(None, None)
    span = duration - 2 * WARM
    looks = []
    for pause in (0.0, *[span / LOOKS] * LOOKS):
        time.sleep(pause)
        looks.append({n: (sum(p.cpu_times()[:2]), memory(p)) for n, p in found.items()})
    if duration >= LONG:
        for name in found:
            print(f"{name + ', MB':14}", *(f"{look[name][1]:6.1f}" for look in looks))
    figures = {f"{n}, cores": (looks[-1][n][0] - looks[0][n][0]) / span for n in found}
    figures["all but the emulator, cores"] = sum(figures.values()) - figures["emulator, cores"]
    for title, look in (("first", looks[0]), ("last", looks[-1])):
        figures[f"memory {title}, MB"] = sum(size for _, size in look.values())
    return figures


def memory(process: psutil.Process) -> float:
    """MB that it has written to. Its libraries' pages come and go as the kernel pleases."""
    info = process.memory_info()
    return (info.rss - info.shared) / 1e6


def servo_reports(reader: AnyReader) -> Iterator[dict[str, str]]:
    """Those while the policy runs, and the last one."""
    topic = [each for each in reader.connections if each.topic == "/diagnostics"]
    for connection, _, raw in reader.messages(topic):
        statuses = reader.deserialize(raw, connection.msgtype).status
        values = {pair.key: pair.value for status in statuses for pair in status.values}
        if "missed_deadlines" in values:
            yield values


def ours(args: argparse.Namespace, robot: Path) -> dict[str, float]:
    bag = robot.parent / "bag"
    run = start(
        *("-m", "simreal_deploy.cli.main", "run", "--policy", args.bundle, "--robot", robot),
        *("--driver", "unitree", "--emulate", "--start", "--no-console", "--no-tf"),
        *("--command", args.command, "--duration", args.duration, "--record", bag, *args.more),
    )
    try:
        wait_for_run(run)
        figures = watch(args.duration)
    except psutil.NoSuchProcess:
        figures = {}
    except BaseException:
        run.terminate()
        raise
    if (said := run.communicate()[0]) and run.returncode:
        sys.exit(said)
    print(*(line for line in said.splitlines() if "[INFO]" not in line), sep="\n", file=sys.stderr)
    with AnyReader([bag]) as reader:
        first, *_, last = (each for each in servo_reports(reader) if each["mode"] == "run")
        *_, final = servo_reports(reader)
        counts = {each.topic: each.msgcount for each in reader.connections}
    ticks, missed = (int(last[key]) - int(first[key]) for key in ("ticks", "missed_deadlines"))
    about = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    lost = int(final["dropped_messages"]) + int(about["custom_data"]["dropped_messages"])
    return {
        **{f"latency {q}, ms": float(last[f"command_latency_{q}_ms"]) for q in QUANTILES},
        "deadlines missed, %": 100 * missed / ticks,
        "messages lost": lost,
        "ticks not in the bag": int(final["ticks"]) - counts["/joint_states"],
        **figures,
    }


def baseline(args: argparse.Namespace, robot: Path, name: str) -> dict[str, float]:
    words = (args.bundle, robot, "--command", args.command, "--duration", args.duration)
    roles = [("policy",), ("robot",)] if name == "plain" else [()]
    *others, run = (start(HERE / f"{name}_stack.py", *role, *words) for role in roles)
    try:
        wait_for_run(run)
        figures = watch(args.duration)
        said = run.communicate()[0]
    finally:
        for each in (*others, run):
            each.terminate()
            each.wait()
    if run.returncode or not (found := json.loads(said.splitlines()[-1]))["upright"]:
        sys.exit(f"the {name} stack failed, or its robot fell\n{said}")
    latencies = {f"latency {q}, ms": found[q] for q in QUANTILES}
    return latencies | {"deadlines missed, %": 100 * found["missed"]} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("model", type=Path, help="an MJCF scene")
    parser.add_argument("--robot", default="g1")
    parser.add_argument("--rate", type=float, default=500.0, help="Hz of the servo loop")
    parser.add_argument("--duration", type=float, default=60.0)
    parser.add_argument("--command", default="0.5,0,0")
    parser.add_argument("--alone", action="store_true", help="without the baselines")
    args, args.more = parser.parse_known_args()  # the rest go to `simreal run`
    os.environ.setdefault("ROS_DOMAIN_ID", "19")
    content = yaml.safe_load(find_robot(args.robot).read_text())
    with tempfile.TemporaryDirectory() as folder:
        robot = Path(folder) / "robot.yaml"
        robot.write_text(
            yaml.safe_dump(
                content | {"model": str(args.model.resolve()), "servo_rate": args.rate},
                sort_keys=False,
            )
        )
        us = ours(args, robot)
        names = () if args.alone else ("careful", "plain")
        baselines = [baseline(args, robot, name) for name in names]
    print(f"{'':30}{'ours':>9}", *(f"{name:>9}{'ratio':>9}" for name in names), sep="")
    for name, value in us.items():
        beside = [
            f"{them[name]:9.3f}{value / them[name]:9.2f}" if them.get(name) else " " * 18
            for them in baselines
        ]
        print(f"{name:30}{value:9.3f}", *beside, sep="")


if __name__ == "__main__":
    main()
