"""Small URDFs, written for tests."""

import numpy as np

LIMIT = '<limit lower="-3" upper="3" effort="50" velocity="2"/>'


def robot(*parts):
    return (
        '<?xml version="1.0"?>\n<robot name="r">\n<link name="base"/>\n' + "\n".join(parts) + "\n</robot>\n"
    )


def link(name, mass, xyz=None, rpy="0 0 0", inertia=None):
    """A point mass at `xyz`, or else a ball at the origin, unless `inertia` has (xx, yy, zz, xy)."""
    xx, yy, zz, xy = inertia or ((0, 0, 0, 0) if xyz else (mass / 100, mass / 100, mass / 100, 0))
    origin = f'<origin xyz="{xyz}" rpy="{rpy}"/>' if xyz else ""
    tensor = f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="{xy}" ixz="0" iyz="0"/>'
    return f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/>{tensor}</inertial></link>'


def joint(name, parent, child, kind="revolute", xyz="0 0 0", rpy="0 0 0", axis="0 1 0", inner=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    place = f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{place}{LIMIT}{inner}</joint>'


def random_tree(seed):
    """Eight links on branches. Half of the frames are square or nearly so, as real ones are."""
    rng = np.random.default_rng(seed)

    def triple(values=None):
        return " ".join(map(str, rng.uniform(-1, 1, 3) if values is None else values))

    parts = []
    for index in range(8):
        kind = rng.choice(["revolute", "continuous", "prismatic", "fixed"]) if 0 < index < 7 else "revolute"
        parent = f"link{rng.integers(max(index - 2, 0), index)}" if index else "base"
        square = rng.random() < 0.5
        rpy = triple(rng.integers(-2, 3, 3) * rng.choice([np.pi / 2, 1.5708]) if square else None)
        axis = triple(np.eye(3)[rng.integers(3)] * rng.choice([-1, 1]) if square else None)
        mimic = '<mimic joint="joint0" multiplier="-0.7" offset="0.3"/>' if index == 4 else ""
        parts.append(joint(f"joint{index}", parent, f"link{index}", kind, triple(), rpy, axis, mimic))
        parts.append(link(f"link{index}", rng.uniform(0.5, 2), triple(), triple(), (0.3, 0.2, 0.25, 0.02)))
    return robot(*parts)
