"""The links and joints of a URDF, as a checked tree."""

import re
from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from followsuit import limits
from followsuit.parameters import Array
from followsuit.plants.rigid.body import TRIANGLE, moved
from followsuit.plants.rigid.frames import pose, roll_pitch_yaw
from followsuit.plants.urdf.attributes import unused
from followsuit.plants.urdf.document import amount, attribute, number, numbers, parse, refusal

ONE_AXIS = ("revolute", "continuous", "prismatic")
KINDS = (*ONE_AXIS, "fixed", "floating", "planar")
ZERO = (0.0, 0.0, 0.0)
GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True)
class Joint:
    """A <joint>. Its numbers are read on demand, so those of a locked joint cannot get in the way."""

    element: Element
    name: str
    kind: str
    parent: str
    child: str
    open_ended: bool
    """From URDF 1.2 on, a position limit that is absent is none. Before, it is zero."""

    @property
    def origin(self) -> Array:
        return origin(self.element, "origin")

    @property
    def axis(self) -> Array:
        axis = numbers(self.element, "axis", "xyz", (1.0, 0.0, 0.0))
        if not np.linalg.norm(axis):
            raise refusal(f"The joint {self.name!r} has a zero axis.", 'Give it one, as in xyz="0 0 1".')
        return axis / np.linalg.norm(axis)

    @property
    def mimics(self) -> str | None:
        return attribute(self.element, "mimic", "joint") if self.kind in ONE_AXIS else None

    @property
    def travel(self) -> tuple[float, float]:
        """CAD exporters write zero for a limit that was left blank, so 0 to 0 means none."""
        absent = np.inf if self.open_ended else 0.0
        lower, upper = self._limit("lower", 0.0 - absent), self._limit("upper", absent)
        if self.kind == "continuous" or lower == upper == 0:
            return -np.inf, np.inf
        if lower > upper:
            raise refusal(f"The joint {self.name!r} has the limits {lower:g} to {upper:g}.", "Swap them.")
        # Some files write ±10 or ±100 for a joint that turns without end.
        whole = lower.is_integer() and upper.is_integer() and (lower, upper) != (-100, 100)
        if self.kind == "revolute" and whole and 20 < max(-lower, upper) <= 360:
            cause = f"The joint {self.name!r} has the limits {lower:g} to {upper:g}, which look like degrees."
            raise refusal(cause, 'Write them in radians, or give the joint type="continuous".')
        return lower, upper

    def largest(self, name: str) -> float:
        """The limit on effort, velocity or the like. One that is absent, zero or negative means none."""
        value = self._limit(name, np.inf)
        return value if value > 0 else np.inf

    def _limit(self, name: str, absent: float) -> float:
        given = attribute(self.element, "limit", name)
        return number(self.element, "limit", name, np.inf) if given else absent


@dataclass(frozen=True)
class Tree:
    """`joints` run depth first from the root link, branches in the order of the file."""

    root: str
    links: dict[str, Element]
    joints: dict[str, Joint]
    gravity: Array
    notes: tuple[str, ...]

    def moments(self, link: str) -> Array:
        """A link's mass, in its own frame."""
        element = self.links[link]
        entries = [[f"i{min(row, column)}{max(row, column)}" for column in "xyz"] for row in "xyz"]
        inertia = np.array([[number(element, "inertial/inertia", name) for name in row] for row in entries])
        central = np.zeros((4, 4))
        central[0, 0] = amount(element, "inertial/mass", "value")
        central[1:, 1:] = np.trace(inertia) / 2 * np.eye(3) - inertia
        centre = origin(element, "inertial/origin")
        return moved(central[TRIANGLE], centre[:3, :3], centre[:3, 3])


def origin(owner: Element, path: str) -> Array:
    rpy = numbers(owner, path, "rpy", ZERO)
    if np.abs(rpy).max() > 10 and (rpy == np.round(rpy)).all():
        cause = f"The {owner.tag} {owner.get('name')!r} has the rpy {rpy.tolist()}, which looks like degrees."
        raise refusal(cause, "Write it in radians.")
    return pose(numbers(owner, path, "xyz", ZERO), rpy)


def read_tree(text: str) -> Tree:
    robot = parse(text)
    if robot.tag != "robot":
        cause = f"The file holds <{robot.tag}>, but a URDF holds <robot>."
        raise refusal(cause, "Export the arm as URDF or MJCF.")
    open_ended = [int(part) for part in re.findall(r"\d{1,9}", robot.get("version", ""))] >= [1, 2]
    links = _named(robot, "link")
    if not links:
        raise refusal("The URDF has no <link>.", "Name the file that describes the arm.")
    below: defaultdict[str, list[Joint]] = defaultdict(list)
    above: dict[str, Joint] = {}
    for name, element in _named(robot, "joint").items():
        joint = _joint(name, element, links, open_ended)
        if above.setdefault(joint.child, joint) is not joint:
            raise refusal(
                f"The link {joint.child!r} is the child of both {above[joint.child].name!r} and {name!r}.",
                "A URDF is a tree: remove one of the two joints.",
            )
        below[joint.parent].append(joint)

    roots = [link for link in links if link not in above]
    if len(roots) != 1:
        found = f"The links {roots[0]!r} and {roots[1]!r} are not joined" if roots else "No link is the base"
        raise refusal(f"{found}.", "Exactly one link must be the child of no joint.")
    joints, waiting = {}, below[roots[0]][::-1]
    while waiting:
        joint = waiting.pop()
        joints[joint.name] = joint
        waiting += below[joint.child][::-1]
    for joint in above.values():
        if joint.name not in joints:
            raise refusal(f"The joint {joint.name!r} is in a loop, apart from the base.", "Open the loop.")
    notes = unused([*links.values(), *(joint.element for joint in joints.values())])
    notes += [note.text or "" for note in robot.findall("followsuit/note")]
    for link in links.values():
        _quaternion_to_rpy(link, "inertial/origin")
    for joint in joints.values():
        _quaternion_to_rpy(joint.element, "origin")
    return Tree(roots[0], links, joints, numbers(robot, "followsuit", "gravity", GRAVITY), tuple(notes))


def _quaternion_to_rpy(owner: Element, path: str) -> None:
    """Rewrites an orientation of URDF 1.1 in the form that every reader of these elements knows."""
    element = owner.find(path)
    if element is None or "quat_xyzw" not in element.attrib:
        return
    subject = f"The {owner.tag} {owner.get('name')!r}"
    if "rpy" in element.attrib:
        raise refusal(f"{subject} has both rpy and quat_xyzw in <origin>.", "Keep one.")
    *vector, scalar = quaternion = numbers(owner, path, "quat_xyzw", (*ZERO, 1.0))
    if not np.linalg.norm(quaternion):
        raise refusal(f"{subject} has a zero quaternion.", 'For no rotation, write quat_xyzw="0 0 0 1".')
    K = np.cross(np.eye(3), vector)
    rotation = np.eye(3) + 2 * (scalar * K + K @ K) / (quaternion @ quaternion)
    del element.attrib["quat_xyzw"]
    element.set("rpy", " ".join(map(repr, roll_pitch_yaw(rotation).tolist())))


def _named(robot: Element, tag: str) -> dict[str, Element]:
    """Direct children only: a <transmission> has <joint> tags of its own."""
    elements = robot.findall(tag)
    if len(elements) > limits.LINKS:
        raise refusal(f"The URDF has over {limits.LINKS:,} {tag}s.", "Remove what is not the arm.")
    named: dict[str, Element] = {}
    for element in elements:
        name = element.get("name")
        if not name or named.setdefault(name, element) is not element:
            cause = f"Two {tag}s are named {name!r}." if name else f"A {tag} has no name."
            raise refusal(cause, f"Give each {tag} a name of its own.")
    return named


def _joint(name: str, element: Element, links: dict[str, Element], open_ended: bool) -> Joint:
    kind = element.get("type", "").strip().lower()
    if kind not in KINDS:
        raise refusal(f"The joint {name!r} has the type {kind!r}.", f"Use one of {', '.join(KINDS[:4])}.")
    parent, child = (attribute(element, end, "link") or "" for end in ("parent", "child"))
    for end, link in (("parent", parent), ("child", child)):
        if link not in links:
            raise refusal(f"The {end} of the joint {name!r} is {link!r}, which is no link.", "Name a <link>.")
    return Joint(element, name, kind, parent, child, open_ended)
