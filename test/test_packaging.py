import os
import shutil
import subprocess
import sys

from support.needs import ROOT

PROBE = """
from simreal_deploy import Policy, Robot
from simreal_deploy.common.share import share_folder
Policy.load("two_link_wave", Robot.load("two_link_arm"))
print(share_folder())
"""


def test_an_installed_package_finds_its_files(tmp_path):
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "install", "log"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, "--prefix", prefix, source], check=True, capture_output=True)
    shutil.rmtree(source)
    site = next(prefix.rglob("simreal_deploy/py.typed")).parents[1]
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", PROBE], cwd=tmp_path, env=environment)
    share = prefix / "share/simreal_deploy"
    assert printed.decode().strip() == str(share.resolve())
    for name in ("launch/sim.launch.py", "launch/robot.launch.py", "config/dds/fastdds_host.xml"):
        assert (share / name).is_file()
    assert (prefix / "share/ament_index/resource_index/packages/simreal_deploy").is_file()
