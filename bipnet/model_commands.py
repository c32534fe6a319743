"""`bipnet models list|promote|rollback`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from bipnet.bundle import promotion
from bipnet.bundle.contents import Bundle, BundleManifest
from bipnet.bundle.errors import BundleError, SettingsError
from bipnet.bundle.versions import (
    VERSIONS,
    all_versions,
    earlier_versions,
    find_bundle,
    live_version,
    refused_versions,
)
from bipnet.bundle.withheld import Withheld


def run(arguments: Namespace, models: Path) -> None:
    if arguments.version and arguments.action != "promote":
        raise SettingsError(f"`models {arguments.action}` takes no version; use `models promote VERSION`")
    if not (versions := all_versions(models)):
        raise BundleError(f"no versions in {models}; make one with `bipnet export EVENTS --models {models}`")
    refused = refused_versions(models)
    if arguments.action == "promote":
        if not (chosen := arguments.version or max(set(versions).difference(refused), default=None)):
            raise SettingsError("the gate refused every version; name the one to promote")
        promotion.promote(models, chosen, arguments.restock)
    elif arguments.action == "rollback":
        promotion.roll_back(models, arguments.restock)
    if arguments.action != "list" and not arguments.json:
        _announce(models)
        return
    if (live := live_version(models)) is None:
        print("No version is live; choose one with `bipnet models promote`.", file=sys.stderr)
    states = (
        dict.fromkeys(refused, "refused")
        | dict.fromkeys(earlier_versions(models)[-1:], "previous")
        | {live: "live"}
    )
    rows = [_describe(models / VERSIONS / version, states.get(version)) for version in versions]
    print(json.dumps(rows) if arguments.json else _table(rows))


def _announce(models: Path) -> None:
    bundle = Bundle.open(find_bundle(models))
    print(f"{bundle.folder.name} is live. Running servers switch to it by themselves.")
    served = Withheld.load(models).applied_to(bundle)
    if count := int((bundle.catalogue.available & ~served.catalogue.available).sum()):
        print(
            f"{count:,} of its items stay off sale, as a newer item file says. If that file was wrong, run "
            f"`bipnet models promote {bundle.folder.name} --restock`."
        )


def _describe(folder: Path, state: str | None) -> dict[str, Any]:
    row = {"version": folder.name, "state": state}
    try:
        manifest = BundleManifest.verify(folder)
    except BundleError as error:
        return row | {"problem": str(error)}
    return row | {
        "model": manifest.settings.get("model", "bipnet"),
        "events": manifest.data["events"],
        "items": manifest.data["items"],
        "precision_at_20": manifest.metrics["validation"]["precision_at_20"],
    }


def _table(rows: list[dict[str, Any]]) -> str:
    width = max(len(row["version"]) for row in rows) + 2
    lines = [f"{'version':{width}}{'state':10}{'model':8}{'events':>12}{'items':>11}  validation P@20"]
    for row in rows:
        rest = row.get("problem") or "{model:8}{events:12,}{items:11,}  {precision_at_20:.2f}".format(**row)
        lines.append(f"{row['version']:{width}}{row['state'] or '':10}{rest}")
    return "\n".join(lines)
