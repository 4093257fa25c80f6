import shutil

import pytest
from hypothesis import settings

from plugins.module_utils._core.host import Host

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


class PlainModule:
    """The services of AnsibleModule that Host uses. Files and commands are real."""

    get_bin_path = staticmethod(shutil.which)

    def selinux_enabled(self):
        return False


@pytest.fixture(scope="session")
def host():
    return Host(PlainModule())


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """Each call begins another run of Ansible, and gives its private folder."""

    def begin(folder=None):
        folder = folder or tmp_path_factory.mktemp("run")
        # By name, because this file also loads on the hosts' oldest Python, where the controller's code cannot.
        monkeypatch.setattr("ansible.constants.DEFAULT_LOCAL_TMP", str(folder))
        return folder

    begin()
    return begin


@pytest.fixture(scope="session", autouse=True)
def empty_working_folder(tmp_path_factory):
    """A tuning reads the forecast in ./hotpath-results, where the demo leaves one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("working"))
        yield
