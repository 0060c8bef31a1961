import pytest

from simreal_deploy import DriverError, InputError
from simreal_deploy.common.errors import located


def test_located_adds_the_file_and_the_path_to_the_field():
    with pytest.raises(InputError) as caught, located("a.yaml", "joints"), located(field="hip"):
        raise InputError("is wrong", field="range")
    assert str(caught.value) == "a.yaml: joints.hip.range: is wrong"


def test_located_leaves_an_error_about_another_file():
    with pytest.raises(InputError) as caught, located("a.yaml", "model"):
        raise InputError("is wrong", file="b.xml")
    assert str(caught.value) == "b.xml: is wrong"


def test_bad_input_and_a_fault_have_their_own_exit_status():
    assert (DriverError.status, InputError.status) == (1, 2)
