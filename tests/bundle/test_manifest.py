import json

import pytest

from bipnet import BundleError, Recommender


def test_damage_to_any_file_is_named(spare_bundle):
    for path in list(spare_bundle.iterdir()):
        whole = path.read_bytes()
        for damaged in (b"", whole[:-2], whole.replace(b"1", b"2", 9).replace(b"{}", b"[]")):
            path.write_bytes(damaged)
            with pytest.raises(BundleError, match=f"{path.name}|format version"):
                Recommender.load(spare_bundle)
        path.unlink()
        with pytest.raises(BundleError, match=path.name):
            Recommender.load(spare_bundle)
        path.write_bytes(whole)
    assert Recommender.load(spare_bundle).version == spare_bundle.name


def test_a_later_format_asks_for_an_upgrade(spare_bundle):
    path = spare_bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(BundleError, match=r"version 99.*upgrade"):
        Recommender.load(spare_bundle)


@pytest.mark.parametrize("pointer", [b"", b"gone", b"\xff\x00"])
def test_a_damaged_live_pointer_is_named(spare_bundle, pointer):
    models = spare_bundle.parents[1]
    (models / "live").write_bytes(pointer)
    with pytest.raises(BundleError, match="live is damaged"):
        Recommender.load(models)


def test_a_run_is_not_a_bundle(run, tmp_path):
    run.save(tmp_path / "run")
    with pytest.raises(BundleError, match="is a bipnet training run"):
        Recommender.load(tmp_path / "run")
