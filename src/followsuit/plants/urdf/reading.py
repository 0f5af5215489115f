"""A robot's file, URDF or MJCF, as the URDF text that a scenario stores."""

import codecs
import re
from pathlib import Path

from followsuit.files import read_bytes
from followsuit.plants.urdf.document import DECLARATION, parse, refusal, unexpanded


def read_robot(path: Path, key: str) -> str:
    if path.suffix.lower() == ".xacro":
        raise unexpanded()
    text = _decoded(read_bytes(path, key))
    if "<mujoco" in text and parse(text).tag == "mujoco":
        from followsuit.plants.urdf.mjcf import as_urdf

        return as_urdf(path, text)
    return text


def _decoded(data: bytes) -> str:
    """XML states its encoding. UTF-8 comes first, since some exporters write that whatever they declare."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        declared = re.search(rb"""<\?xml [^<>]*encoding\s*=\s*["']([\w.-]+)""", data)
        encoding = declared[1].decode() if declared else "utf-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        # The declaration would be untrue of a saved copy.
        return DECLARATION.sub("", data.decode(encoding, errors="replace"), count=1)
    except (LookupError, UnicodeError):
        raise refusal(f"The file declares the unknown encoding {encoding!r}.", "Save it as UTF-8.") from None
