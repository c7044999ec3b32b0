"""What needs trust in the mrx file that a folder brings."""

import hashlib
from pathlib import Path
from typing import Any

from rolemux.config import files, mrx
from rolemux.config.directions import looser_mrx_settings


def guarded_mrx_settings(settings: mrx.MrxFile) -> dict[str, Any]:
    """The settings that take effect only with trust, by their dotted keys. No API key is among them."""
    own_table, own_mrx = files.own_table(), None
    if own_table.get("profiles", {}).keys().isdisjoint({"reasoner", "executor"}):
        own_mrx = mrx.read_mrx(mrx.home_mrx_file()) if mrx.home_mrx_file().exists() else None
    guarded = {}
    for key, value in looser_mrx_settings(settings, own_table, own_mrx).items():
        if not key.startswith("models."):
            guarded[key] = value
        elif "baseUrl" in value:
            # The provider decides which of the person's keys goes to that address.
            guarded[f"{key}.baseUrl"] = {"baseUrl": value["baseUrl"], "provider": value["provider"]}
        elif "apiKey" in value:
            digest = hashlib.sha256(value["apiKey"].encode()).hexdigest()
            guarded[key] = value | {"apiKey": f"a key with the digest {digest[:16]}"}
        else:
            guarded[key] = value
    return guarded


def guarded_mrx_files(folder: Path) -> dict[Path, dict[str, Any]]:
    """Each mrx file of `folder` that has settings which need trust, with those settings."""
    file = mrx.foreign_mrx_file(folder)
    if file and (guarded := guarded_mrx_settings(mrx.read_mrx(file))):
        return {file: guarded}
    return {}
