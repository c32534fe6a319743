"""An export is killed outright, or finds the disk full, at each of its steps that write."""

import os
import resource
import shutil
import signal
import sys
from dataclasses import replace
from itertools import count

import pytest

from bipnet import Recommender
from bipnet.bundle import promotion
from bipnet.bundle.contents import BundleManifest
from bipnet.bundle.versions import VERSIONS, all_versions, find_bundle
from bipnet.export import job
from bipnet.export.settings import JobSettings

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture
def export(run, models, spare_bundle, spare_models, monkeypatch):
    """Exports in a child process, after `prepare`, and returns its exit code."""
    for writer in (
        "write_session_encoder",
        "write_item_encoder",
        "write_ranker",
    ):  # the same files, but sooner
        monkeypatch.setattr(job, writer, lambda _, path: shutil.copy(find_bundle(models) / path.name, path))
    monkeypatch.setattr(job, "check_parity", lambda *_: None)
    for name in ("0-old", "1-old"):
        shutil.copytree(spare_bundle, spare_models / VERSIONS / name)

    def in_child(prepare):
        if not (child := os.fork()):
            try:
                prepare()
                with promotion.sole_export(spare_models):
                    job.export_run(
                        replace(run, results=None), spare_models, settings=JobSettings(keep_versions=1)
                    )
                os._exit(0)
            except OSError:
                os._exit(1)
            finally:
                os._exit(2)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    return in_child


def assert_sound(models):
    assert Recommender.load(models).recommend(["1100"])["items"]
    for version in all_versions(models):
        BundleManifest.verify(models / VERSIONS / version)


def test_a_killed_export_leaves_a_live_bundle_no_lock_and_no_litter(export, spare_models):
    def kill_at(step):
        steps = count()

        def watch(event, _):
            if (
                event in {"os.mkdir", "os.chmod", "os.rename", "os.remove", "os.rmdir"}
                and next(steps) == step
            ):
                os.kill(os.getpid(), signal.SIGKILL)

        return lambda: sys.addaudithook(watch)

    start = shutil.copytree(spare_models, spare_models.with_name("start"))
    outcomes = set()
    for step in [*range(4), *range(20, 34), 50]:
        shutil.rmtree(spare_models)
        shutil.copytree(start, spare_models)
        assert export(kill_at(step)) == -signal.SIGKILL
        assert_sound(spare_models)
        outcomes.add(
            (len(all_versions(spare_models)), find_bundle(spare_models).name == find_bundle(start).name)
        )
    # Before the new version was whole, before it was live, and while the old ones were being pruned.
    assert outcomes >= {(3, True), (4, True), (4, False), (3, False)}
    assert export(lambda: None) == 0
    assert not list((spare_models / VERSIONS).glob(".*"))


@pytest.mark.parametrize("room", [0, 20_000, 100_000])
def test_a_full_disk_fails_the_export_and_leaves_the_live_bundle(export, spare_bundle, spare_models, room):
    assert export(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) == 1
    assert (find_bundle(spare_models), len(list((spare_models / VERSIONS).iterdir()))) == (spare_bundle, 3)
    assert_sound(spare_models)
