"""Writes a run as a bundle, checks it, and makes it live."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from bipnet.bundle import contents
from bipnet.bundle.atomic import staged_folder
from bipnet.bundle.contents import Bundle, BundleManifest
from bipnet.bundle.errors import RefusedError
from bipnet.bundle.promotion import mark_refused, promote, prune
from bipnet.bundle.versions import new_version
from bipnet.export.encoders import write_item_encoder, write_ranker, write_session_encoder
from bipnet.export.gate import judge
from bipnet.export.index import write_index
from bipnet.export.parity import check_parity
from bipnet.export.scorer import write_scorer
from bipnet.export.settings import INDEX_ABOVE, JobSettings
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.run import Run
from bipnet.model.shortlists import ranker_features


def export_run(
    run: Run,
    models: Path,
    live: Bundle | None = None,
    settings: JobSettings | None = None,
    demo: bool = False,
) -> Path:
    """Returns the new bundle's folder. If anything fails, the live version stays live."""
    settings = settings or JobSettings()
    if live:
        run = replace(run, freshness=run.freshness.after(run.catalogue, live.freshness, live.catalogue))
    bundle = write_bundle(run, models, demo, settings.index_above)
    try:
        if live and not settings.force:
            print(f"fit to go live: {judge(run, live)}", file=sys.stderr)
        promote(models, bundle.name, restock=True)
    except RefusedError as reason:
        mark_refused(models, bundle.name)
        raise RefusedError(
            f"{bundle.name} did not go live: {reason}; to override, pass --force or run "
            f"`bipnet models promote {bundle.name} --models {models}`"
        ) from None
    finally:
        prune(models, settings.keep_versions)
    return bundle


def write_bundle(run: Run, models: Path, demo: bool = False, index_above: int = INDEX_ABOVE) -> Path:
    """If anything fails, the models folder is as it was."""
    frozen, settings = FrozenNetwork(run.network), run.network.settings
    destination = new_version(models)
    with staged_folder(destination) as folder:
        run.save_shared(folder)
        if run.exam is not None:
            run.exam.timeline.seen.save(folder)
        np.save(folder / contents.ITEM_EMBEDDINGS, frozen.embeddings.numpy())
        np.save(folder / contents.ITEM_TERMS, frozen.terms.numpy())
        write_session_encoder(frozen, folder / contents.SESSION_ENCODER)
        write_item_encoder(frozen, folder / contents.ITEM_ENCODER)
        if run.ranker is not None:
            write_ranker(run.ranker, folder / contents.RANKER)
        manifest = BundleManifest(
            **dict(run.description),
            version=destination.name,
            dimension=settings.dimension,
            max_length=settings.max_length,
            rewards_repeats=settings.uses("repeats"),
            network_features=run.network.features_read,
            ranker_features=None if run.ranker is None else ranker_features(run.catalogue, settings),
            demo=demo,
        )
        if len(run.catalogue) > index_above and (figures := write_index(Bundle.described(folder, manifest))):
            manifest.metrics = manifest.metrics | {"index": figures}
        else:
            write_scorer(frozen.embeddings.numpy(), run.price_levels.count, folder / contents.SCORER)
        manifest.seal(folder)
        check_parity(frozen, run.ranker, Bundle.open(folder))
    return destination
