import pytest
import yaml

from simreal_deploy import InputError
from simreal_deploy.cli.widen_command import widen_command
from simreal_deploy.sim.net_file import NetFile
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.export.widen import widened, widened_text

FITTED = {
    "format": 1,
    "command_delay": {"normal": [0.01, 0.0001]},
    "ground_friction": {"uniform": [0.5, 0.6]},
    "joints": {"knee": {"friction": {"normal": [0.1, 0.05]}, "damping": 0.3}},
    "bodies": {"base": {"com_offset": [{"normal": [-0.05, 0.001]}, 0.0, 0.01]}},
}


def test_estimates_become_ranges_that_stay_physical_and_the_rest_is_kept(tmp_path, capsys):
    fitted = tmp_path / "fitted.yaml"
    wide = tmp_path / "wide.yaml"
    fitted.write_text(yaml.safe_dump(FITTED))
    widen_command(str(fitted), wide, 0.2)
    assert World.load(wide).content() == FITTED | {
        "command_delay": {"uniform": [0.008, 0.012]},
        "joints": {"knee": {"friction": {"uniform": [0.0, 0.25]}, "damping": 0.3}},
        "bodies": {"base": {"com_offset": [{"uniform": [-0.06, -0.04]}, 0.0, 0.01]}},
    }
    assert "joints[knee].friction      0 to 0.25 N m" in capsys.readouterr().out
    with pytest.raises(InputError, match="exists already"):
        widen_command(str(fitted), wide, 0.5)
    with pytest.raises(InputError, match=r"wide\.yaml: has no normal distribution"):
        widen_command(str(wide), tmp_path / "wider.yaml", 0.2)


def test_a_world_stays_beside_its_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World.of(World.model_validate(FITTED).entries(), NetFile.holding("net.onnx", b""))
    entries = widened(world, 0.2)
    assert "file: net.onnx" in widened_text(world, entries, tmp_path / "wide.yaml")
    with pytest.raises(InputError, match="would lose the networks"):
        widened_text(world, entries, tmp_path / "other/wide.yaml")
