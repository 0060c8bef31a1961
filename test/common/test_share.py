import pytest

from simreal_deploy import InputError
from simreal_deploy.common.share import find_bundle, find_robot


def test_what_ships_is_found_by_name_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_robot("two_link_arm").is_file()
    assert (find_bundle("two_link_wave") / "policy.onnx").is_file()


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
