"""Accounts for every attribute of the tags that are read: it is used, refused, or named in a note."""

import difflib
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from followsuit.phrases import listing, quote
from followsuit.plants.urdf.document import refusal

KNOWN = {
    "link": ("name",),
    "joint": ("name", "type"),
    "inertial": (),
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "axis": ("xyz",),
    "mass": ("value",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
    "mimic": ("joint", "multiplier", "offset"),
    "parent": ("link",),
    "child": ("link",),
    "limit": ("lower", "upper", "effort", "velocity", "acceleration", "deceleration"),
    "dynamics": ("damping", "friction", "armature"),
}
_CHILDREN = {
    "link": ("inertial",),
    "inertial": ("origin", "mass", "inertia"),
    "joint": ("origin", "axis", "mimic", "parent", "child", "limit", "dynamics"),
}
_MECHANISM = ("origin", "axis", "inertial", "mass", "inertia", "mimic")
"""Whatever else these tags say would change the arm's equations. Vendors add their own data to the others."""
_SDF = {"pose": "origin"}
_ZEROS = re.compile(r"[\s0.+-]*")


def unused(owners: list[Element]) -> list[str]:
    """A note on what these <link> and <joint> elements say and is not used, if there is any."""
    found: dict[str, list[str]] = {}
    for owner in owners:
        for element in _read(owner):
            _require_plain_tags(owner, element)
            for name in element.attrib:
                if name not in KNOWN[element.tag] and not name.startswith("xmlns"):
                    _require_harmless(owner, element, name)
                    found.setdefault(element.tag, []).append(name)
    parts = [f"{listing(dict.fromkeys(names))} in <{tag}>" for tag, names in found.items()]
    return [f"These attributes of the robot's file are not used: {'; '.join(parts)}."] if parts else []


def _read(element: Element) -> Iterator[Element]:
    yield element
    for tag in _CHILDREN.get(element.tag, ()):
        if (child := element.find(tag)) is not None:
            yield from _read(child)


def _require_plain_tags(owner: Element, element: Element) -> None:
    """A tag that is misspelt, out of place or given twice would be dropped."""
    known, where = _CHILDREN.get(element.tag, ()), f"The {owner.tag} {owner.get('name')!r} has"
    absent = [tag for tag in known if element.find(tag) is None]
    for child in element if known else ():
        if child.tag in known:
            first = element.find(child.tag)
            if first is not None and child.tag in _MECHANISM and _content(child) != _content(first):
                raise refusal(f"{where} two <{child.tag}> tags that differ.", "Keep one.")
        elif meant := difflib.get_close_matches(_SDF.get(child.tag, child.tag[:60]), absent, n=1, cutoff=0.8):
            cause = f"{where} <{child.tag[:60]}> in <{element.tag}>, where a URDF has no such tag."
            raise refusal(cause, f"Did you mean <{meant[0]}>?")


def _content(element: Element) -> list[tuple[str, dict[str, str]]]:
    return [(part.tag, part.attrib) for part in element.iter()]


def _require_harmless(owner: Element, element: Element, name: str) -> None:
    value, known = element.attrib[name], KNOWN[element.tag]
    if _ZEROS.fullmatch(value):
        return
    where = f"The {owner.tag} {owner.get('name')!r} has {name[:60]}={quote(value)} in <{element.tag}>"
    absent = [other for other in known if other not in element.attrib and ":" not in name]
    if meant := difflib.get_close_matches(name[:60], absent, n=1, cutoff=0.8):
        raise refusal(f"{where}, which is no URDF attribute.", f"Did you mean '{meant[0]}'?")
    if element.tag in _MECHANISM:
        raise refusal(f"{where}, which is no URDF attribute.", f"Use {listing(known, 'or')}, or remove it.")
    if name == "spring_stiffness":
        raise refusal(f"{where}, and springs on joints are not read.", "Move it to plant.disturbance.")
