"""The guests are the machines that the other tests take them for."""
import pytest


@pytest.mark.guest("harness.sh")
def test_x86_guest_has_four_cpus_that_can_leave(guest):
    assert (guest / "before").read_text() == "0-3\n"
    assert (guest / "after").read_text() == "0,2-3\n"


@pytest.mark.guest("harness.sh", machine="arm64")
def test_arm64_build_runs(guest):
    assert (guest / "machine").read_text() == "aarch64\n"
    assert "Usage: percore" in (guest / "usage").read_text()
