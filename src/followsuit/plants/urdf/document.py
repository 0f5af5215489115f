"""URDF text as checked XML elements and numbers."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array

LARGEST = 1e100
DECLARATION = re.compile(r"<\?xml [^<>]*>")


def refusal(cause: str, fix: str) -> ScenarioError:
    return ScenarioError("plant.file", cause, fix)


def unexpanded() -> ScenarioError:
    return refusal(
        "This is a xacro template, not yet a URDF.",
        "Expand it with `xacro robot.urdf.xacro > robot.urdf` (pip install xacro), and name that file.",
    )


def parse(text: str) -> Element:
    """The root element, with names in lower case. Prefixes such as `sensor:` need no namespace."""
    if len(text) > limits.URDF_CHARACTERS:
        raise refusal(
            f"The URDF has over {limits.URDF_CHARACTERS:,} characters.", "Remove what is not the arm."
        )

    def refuse_entity(name: str, *_: object) -> None:
        raise refusal(f"The URDF declares the XML entity {name!r}.", "Write its text in place instead.")

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag.lower(), {name.lower(): value for name, value in attributes.items()})

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        # ROS accepts blank lines and comments above the declaration. XML does not.
        parser.Parse(DECLARATION.sub("", text, count=1), True)
    except expat.ExpatError as error:
        raise refusal(
            f"The file is not valid XML: {error}.", "Correct it there, or export it again."
        ) from None
    robot = builder.close()
    if any(element.tag.startswith("xacro:") for element in robot.iter()):
        raise unexpanded()
    return robot


def attribute(owner: Element, path: str, name: str) -> str | None:
    element = owner.find(path)
    if element is None:
        return None
    if name not in element.attrib and (element.find(name) is not None or (element.text or "").strip()):
        raise refusal(
            f"The {owner.tag} {owner.get('name')!r} has values between the tags of <{element.tag}>.",
            f'A URDF has them in attributes, as in <{element.tag} {name}="..."/>.',
        )
    return element.get(name)


def numbers(owner: Element, path: str, name: str, default: tuple[float, ...]) -> Array:
    """The numbers in an attribute under a <link> or <joint>: as many as `default` has."""
    text = attribute(owner, path, name)
    if text is None or not text.strip():
        return np.array(default, dtype=float)
    if "${" in text or "$(" in text:
        raise unexpanded()
    try:
        values = np.array(text.split(), dtype=float)
    except ValueError:
        values = np.zeros(0)
    # Only a limit may be infinite, and those are the attributes whose default is.
    if len(values) != len(default) or not (np.abs(values) <= np.maximum(np.abs(default), LARGEST)).all():
        wanted = "one finite number" if len(default) == 1 else f"{len(default)} numbers separated by spaces"
        raise refusal(
            f"The {owner.tag} {owner.get('name')!r} has {name}={text[:60]!r} in <{path.split('/')[-1]}>.",
            f"Write {wanted}, with a point for decimals.",
        )
    return values


def number(owner: Element, path: str, name: str, default: float = 0.0) -> float:
    return float(numbers(owner, path, name, (default,))[0])


def amount(owner: Element, path: str, name: str) -> float:
    """A number that cannot be negative. Zero if absent."""
    value = number(owner, path, name)
    if value < 0:
        raise refusal(
            f"The {owner.tag} {owner.get('name')!r} has {name}={value:g} in <{path.split('/')[-1]}>.",
            "It cannot be negative.",
        )
    return value
