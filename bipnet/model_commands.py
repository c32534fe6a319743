"""`bipnet models list|promote|rollback`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from bipnet.bundle import promotion
from bipnet.bundle.contents import BundleManifest
from bipnet.bundle.errors import BundleError, SettingsError
from bipnet.bundle.versions import VERSIONS, all_versions, earlier_versions, live_version


def run(arguments: Namespace, models: Path) -> None:
    if arguments.version and arguments.action != "promote":
        raise SettingsError(f"`models {arguments.action}` takes no version; use `models promote VERSION`")
    if not (versions := all_versions(models)):
        raise BundleError(f"no versions in {models}; make one with `bipnet export EVENTS --models {models}`")
    if arguments.action == "promote":
        promotion.promote(models, arguments.version or versions[-1])
    elif arguments.action == "rollback":
        promotion.roll_back(models)
    if arguments.action != "list" and not arguments.json:
        print(f"{live_version(models)} is live. Running servers switch to it by themselves.")
        return
    states = dict.fromkeys(earlier_versions(models)[-1:], "previous") | {live_version(models): "live"}
    rows = [_describe(models / VERSIONS / version, states.get(version)) for version in versions]
    print(json.dumps(rows) if arguments.json else _table(rows))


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
