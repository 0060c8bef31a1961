import subprocess
import sys

import pytest

SCRIPT = """
import signal, sys
from simreal_deploy.common.signals import ENDING_SIGNALS, Ending

number = getattr(signal, sys.argv[1])
signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
signal.raise_signal(number)
ending = Ending.on_signals()
print(bool(Ending()), bool(ending))
signal.raise_signal(number)
print(bool(ending))
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_in_start_up_is_kept_and_a_second_changes_nothing(name):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, name], text=True, timeout=60)
    assert printed.split() == ["False", "True", "True"]
