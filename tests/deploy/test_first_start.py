"""The generated admin key, and the demo model that stands in until there is a real one."""

import shutil
import stat

import pytest

from bipnet import BipnetError, Recommender
from bipnet.bundle.promotion import promote
from bipnet.bundle.versions import LIVE, VERSIONS, earlier_versions, find_bundle, live_version
from bipnet.export_command import _live
from bipnet.service.key_file import with_admin_key
from bipnet.service.settings import ServerSettings
from tests.shops import bipnet
from tests.test_stored import STORED


def key_of(path, **settings):
    return with_admin_key(ServerSettings(admin_key_file=path, **settings)).admin_key


def test_the_key_is_made_once_for_its_owner_alone_and_differs_between_shops(tmp_path):
    first, second = tmp_path / "keys" / "first", tmp_path / "keys" / "second"
    assert key_of(first) == key_of(first) != key_of(second)
    assert (len(key_of(first)) >= 32, stat.S_IMODE(first.stat().st_mode)) == (True, 0o600)
    assert sorted(first.parent.iterdir()) == [first, second]
    assert key_of(first, admin_key="given") == "given"


@pytest.mark.parametrize("content", ["", " \n", "one\ntwo\n", "api\n"])
def test_a_file_without_a_usable_key_is_refused(tmp_path, content):
    (tmp_path / "key").write_text(content)
    with pytest.raises(BipnetError, match="must hold one line"):
        key_of(tmp_path / "key", api_key="api")


def test_the_demo_gives_way_to_any_real_model_and_never_comes_back(models, tmp_path):
    folder = shutil.copytree(STORED / "models-4", tmp_path / "models")
    assert Recommender.load(folder).info()["demo"] is True
    assert _live(folder) is None  # so there is no gate
    real = find_bundle(models)
    shutil.copytree(real, folder / VERSIONS / real.name)
    promote(folder, real.name)
    assert (Recommender.load(folder).info()["demo"], earlier_versions(folder)) == (False, [])
    (folder / LIVE).unlink()
    assert "left as it is" in bipnet("demo", "--export-to", folder).stdout
    assert live_version(folder) == real.name
