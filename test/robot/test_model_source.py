import sys
from pathlib import Path

import pytest
from support import needs, robots

from simreal_deploy import Robot
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.model_source import find_model

MENAGERIE_G1 = "menagerie:unitree_g1/scene.xml"


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """The package, with an empty cache and an empty folder to download from."""
    needs.module("mujoco_menagerie")
    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MENAGERIE_BASE_URL", (tmp_path / "nowhere").as_uri())
    monkeypatch.delenv("MENAGERIE_ROOT", raising=False)


def test_a_copy_of_a_shipped_robot_file_finds_its_model_unless_a_file_has_that_name(tmp_path):
    shipped = Robot.load("go2")
    copy = tmp_path / "mine.yaml"
    copy.write_text(shipped.path.read_text())
    assert Robot.load(copy).source.path == shipped.source.path
    (tmp_path / "go2").touch()
    assert find_model("go2", tmp_path) == tmp_path / "go2"
    with pytest.raises(InputError, match=r"or a model that ships: g1, .*go2, .*so101"):
        find_model("go3", tmp_path)


def test_a_clone_of_the_menagerie_is_used(offline, tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    (tmp_path / "unitree_g1").mkdir()
    with pytest.raises(InputError, match="update that copy"):
        Robot.load("g1", MENAGERIE_G1)
    (tmp_path / "unitree_g1/scene.xml").write_text(robots.ARM)
    robot = Robot.load("two_link_arm", MENAGERIE_G1)
    assert robot.source.path == tmp_path / "unitree_g1/scene.xml"


def test_a_failed_download_names_the_other_ways(offline, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text(f"format: 1\nmodel: {MENAGERIE_G1}")
    with pytest.raises(InputError, match=r"mine\.yaml: model: cannot get.*ROOT.*shipped.*--model"):
        Robot.load(tmp_path / "mine.yaml")
    assert "downloading unitree_g1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("unitree_h1_2/scene.xml", "unknown Menagerie folder 'unitree_h1_2'.*unitree_go2.*--model"),
        ("unitree_g1", "unknown file ''.*scene.xml"),
        ("unitree_g1/../other.xml", "unknown file"),
    ],
)
def test_what_the_menagerie_lacks_is_refused_without_a_download(offline, given, words, capsys):
    with pytest.raises(InputError, match=words):
        find_model(f"menagerie:{given}", Path())
    assert not capsys.readouterr().err


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    with pytest.raises(InputError, match="pip install mujoco-menagerie"):
        Robot.load("g1", MENAGERIE_G1)


def test_a_robot_file_without_a_model_asks_for_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("format: 1")
    with pytest.raises(InputError, match=r"mine\.yaml: model: is missing.*--model"):
        Robot.load(tmp_path / "mine.yaml")
