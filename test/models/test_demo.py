import re

from support import needs
from support.stack import simreal


def test_the_demo_walks_and_says_how_it_went(tmp_path):
    needs.module("rclpy")
    done = simreal("demo", "--duration", 3, "--record", tmp_path / "bag")
    assert done.returncode == 0, done.stderr
    assert "stand > run > passive" in done.stdout
    assert abs(float(re.search(r"at (\S+) m/s", done.stdout)[1]) - 0.5) < 0.1
    assert (tmp_path / "bag/sim/world.yaml").is_file()
