"""`bipnet demo`: a model of sample grocery baskets, served or left in a folder that has none yet."""

import json
import shlex
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from bipnet import steps
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.promotion import promote, sole_export
from bipnet.bundle.versions import LIVE, all_versions, find_bundle, live_version
from bipnet.configuration import Configuration
from bipnet.ingest.sample import CREDIT, example_basket, write_sample
from bipnet.ingest.settings import InputSettings
from bipnet.model.settings import TrainingSettings
from bipnet.service.settings import ServerSettings

SETTINGS = TrainingSettings(max_epochs=3)


def run(arguments: Namespace, configuration: Configuration) -> None:
    if arguments.export_to:
        _fill_if_empty(arguments.export_to)
    else:
        _serve(arguments.folder, configuration.get(ServerSettings))


def _fill_if_empty(models: Path) -> None:
    if versions := all_versions(models):
        if live_version(models) is None:  # a first export was killed just before it did this
            promote(models, versions[-1])
        print(f"{models} already has a model, and is left as it is.")
        return
    steps.require_writable(models)
    with sole_export(models), TemporaryDirectory() as folder:
        print(CREDIT)
        print(f"The demo model {_export(Path(folder), models).name} is live, until the first real export.")


def _export(folder: Path, models: Path) -> Path:
    trained = steps.train(steps.read(*write_sample(folder), InputSettings()), SETTINGS)
    return steps.export(trained, models, demo=True)


def _serve(folder: Path, settings: ServerSettings) -> None:
    from bipnet.service import server

    models, marker = folder / "models", folder / "CREDIT.txt"
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise SettingsError(f"--folder {folder} holds other files; the demo needs a folder of its own")
    with server.bind(settings) as listener:
        print(CREDIT)
        if not (models / LIVE).exists():
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text(f"{CREDIT}\n", encoding="utf-8")
            _export(folder, models)

        catalogue = Bundle.open(find_bundle(models)).catalogue
        basket = example_basket(catalogue)
        titles = " and ".join(f'"{catalogue.titles[row]}"' for row in basket)
        body = json.dumps({"items": [catalogue.ids[row] for row in basket], "k": 5})
        key = ' -H "Authorization: Bearer $BIPNET_API_KEY"' if settings.api_key else ""

        def announce(url: str) -> None:
            print(f"\nWhat goes with {titles}? In another terminal:\n")
            print(
                f"curl -s {url}/recommend -H 'Content-Type: application/json'{key} -d {shlex.quote(body)}\n"
            )
            print(f"Or try it in a browser: {url}/\n")
            steps.announce(url)

        server.serve(models, listener, settings, announce)
