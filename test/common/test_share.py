from pathlib import Path

import pytest

from simreal_deploy import InputError
from simreal_deploy.common.share import find_bundle, find_estimator, find_robot, find_world


def test_what_ships_is_found_by_name_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_robot("two_link_arm").is_file()
    assert (find_bundle("two_link_wave") / "policy.onnx").is_file()


@pytest.mark.parametrize(
    "make", [Path.mkdir, Path.touch, lambda path: path.write_text("ended in passive\n")]
)
@pytest.mark.parametrize(
    ("find", "name"),
    [
        (find_world, "warm"),
        (find_robot, "go2"),
        (find_bundle, "go2_walk"),
        (find_estimator, "go2_walk"),
    ],
)
def test_an_unrelated_folder_or_file_hides_no_shipped_name(find, name, make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = find(name)
    make(tmp_path / name)
    assert find(name) == shipped


@pytest.mark.parametrize(
    ("find", "file", "found"),
    [
        (find_world, "warm", "warm"),
        (find_robot, "go2", "go2"),
        (find_robot, "go2/robot.yaml", "go2/robot.yaml"),
        (find_bundle, "go2_walk/policy.yaml", "go2_walk"),
        (find_estimator, "go2_walk/estimator.yaml", "go2_walk"),
    ],
)
def test_a_users_own_of_that_kind_wins(find, file, found, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("format: 1\n")
    assert find(Path(file).parts[0]) == Path(found)


def test_a_folder_and_its_yaml_file_stand_for_each_other(tmp_path):
    (tmp_path / "policy.yaml").touch()
    assert find_bundle(tmp_path / "policy.yaml") == tmp_path
    assert find_robot(tmp_path) == tmp_path / "robot.yaml"


@pytest.mark.parametrize("name", ["", "nowhere"])
def test_an_unknown_name_lists_what_ships(name):
    with pytest.raises(InputError, match=r"no such robot; .*two_link_arm"):
        find_robot(name)


def test_a_folder_that_is_no_bundle_points_to_import(tmp_path):
    with pytest.raises(InputError, match="simreal import"):
        find_bundle(tmp_path)
