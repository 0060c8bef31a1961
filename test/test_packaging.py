import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import needs
from support.needs import ROOT
from support.stack import WAIT_TIMEOUT, new_domain

pytestmark = pytest.mark.slow

SHIPPED = ("config", "hook", "launch", "models")


def files(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return {
        path.relative_to(root)
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The package alone, from a wheel that pip builds of the sdist. Its source is gone."""
    source = tmp_path_factory.mktemp("build") / "source"
    prefix = tmp_path_factory.mktemp("prefix")
    built = (".*", "build", "dist", "install", "log", "recordings", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(*built))
    subprocess.run([sys.executable, "setup.py", "--quiet", "sdist"], cwd=source, check=True)
    (sdist,) = (source / "dist").iterdir()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, "--no-cache-dir", "--prefix", prefix, sdist], check=True)
    shutil.rmtree(source)
    return prefix.resolve()


@pytest.fixture(scope="module")
def site(prefix):
    return next(prefix.rglob("simreal_deploy/py.typed")).parents[1]


def test_an_installed_package_has_all_its_files(prefix, site):
    assert files(site, "simreal_deploy") == files(ROOT, "simreal_deploy")
    assert files(prefix / "share/simreal_deploy", *SHIPPED) == files(ROOT, *SHIPPED)
    assert (prefix / "share/ament_index/resource_index/packages/simreal_deploy").is_file()


@pytest.mark.slow
def test_the_installed_demo_runs_in_a_folder_with_a_users_own_modules(prefix, site, tmp_path):
    needs.module("rclpy")
    (tmp_path / "yaml.py").write_text("raise SystemExit('a node imported the wrong yaml')")
    paths = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [next(prefix.rglob("bin/simreal")), "demo", "--duration", "1", "--record", "bag"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "ROS_DOMAIN_ID": str(new_domain())},
        capture_output=True,
        text=True,
        timeout=3 * WAIT_TIMEOUT,
    )
    assert done.returncode == 0, done.stderr
    assert "stand > run > stopping > passive" in done.stdout
    assert (tmp_path / "bag/metadata.yaml").is_file()


def test_an_installed_package_reads_its_own_share_folder(prefix, site, tmp_path):
    probe = "from simreal_deploy.common.share import share_folder; print(share_folder())"
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, env=environment)
    assert printed.decode().strip() == str(prefix / "share/simreal_deploy")


def test_package_xml_names_each_ros_package_that_is_imported():
    pattern = re.compile(
        r"^ *(?:from|import) (rclpy|launch\w*|\w+_(?:msgs|srvs|interfaces))\b", re.M
    )
    sources = (path.read_text() for path in (ROOT / "simreal_deploy").rglob("*.py"))
    imported = {name for text in sources for name in pattern.findall(text)}
    declared = {each.text for each in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert "rclpy" in imported
    assert imported <= declared
