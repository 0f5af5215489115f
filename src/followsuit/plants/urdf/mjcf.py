"""An MJCF model as URDF text. MuJoCo compiles it, so defaults, includes and inertias from shapes all count.

The text has two tags of our own. <followsuit> holds the gravity and notes. In a joint, <unmodelled> names
something that acts on it and that an arm cannot have.
"""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from followsuit.extras import require
from followsuit.parameters import Array
from followsuit.phrases import quote
from followsuit.plants.rigid.frames import motion
from followsuit.plants.urdf.document import refusal

_TETRAHEDRON = [0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1]


def as_urdf(path: Path, text: str) -> str:
    """`text` is the content of `path`."""
    mujoco = require("mujoco", "followsuit[mujoco]")
    try:
        # MuJoCo chooses its reader by the suffix.
        by_name = path.suffix == ".xml"
        spec = mujoco.MjSpec.from_file(str(path)) if by_name else _from_text(mujoco, path, text)
        _skip_weightless_meshes(mujoco, spec)
        model = spec.compile()
    except ValueError as error:
        cause = f"MuJoCo cannot load {path.name}: {' '.join(str(error).split()).rstrip('.')}."
        raise refusal(cause, "Correct that, and keep the files that it names beside it.") from None
    return _Writer(mujoco, model).text()


def _from_text(mujoco: Any, path: Path, text: str) -> Any:
    beside = {other.name: other.read_bytes() for other in path.parent.glob("*.xml") if other.name in text}
    spec = mujoco.MjSpec.from_string(text, include=beside)
    spec.modelfiledir = f"{path.parent}/"
    return spec


def _skip_weightless_meshes(mujoco: Any, spec: Any) -> None:
    """A mesh that gives no body its inertia is not opened."""
    always = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    bodies = [body for body in spec.bodies[1:] if always or not body.explicitinertial]
    geoms = [geom for body in bodies for geom in body.geoms]
    needed = {geom.meshname for geom in geoms if geom.mass > 0 or (np.isnan(geom.mass) and geom.density)}
    for mesh in spec.meshes:
        mesh.name = mesh.name or Path(mesh.file).stem
        if mesh.file and mesh.name not in needed:
            mesh.file, mesh.uservert, mesh.scale = "", _TETRAHEDRON, [1, 1, 1]


def _numbers(values: ArrayLike) -> str:
    return " ".join(map(repr, np.ravel(values).astype(float).tolist()))


def _origin(owner: Element, position: ArrayLike, wxyz: ArrayLike = (1, 0, 0, 0)) -> None:
    SubElement(owner, "origin", xyz=_numbers(position), quat_xyzw=_numbers(np.roll(wxyz, -1)))


class _Writer:
    """Each body and named site is a link. A joint has a massless link of its own, at its anchor."""

    def __init__(self, mujoco: Any, model: Any) -> None:
        self.mujoco, self.model, self.robot = mujoco, model, Element("robot", name="arm", version="1.2")
        self.bodies = [model.body(k).name or f"body {k}" for k in range(model.nbody)]
        self.names = [model.joint(k).name or f"joint {k + 1}" for k in range(model.njnt)]
        self.joints: list[Element] = []

    def text(self) -> str:
        model = self.model
        extra = SubElement(self.robot, "followsuit", gravity=_numbers(model.opt.gravity))
        if model.opt.disableflags & int(self.mujoco.mjtDisableBit.mjDSBL_GRAVITY):
            extra.set("gravity", "0 0 0")
        if model.body_gravcomp.any():
            SubElement(extra, "note").text = "The MJCF's gravcomp is not used: the torques bear the weight."
        if model.opt.density or model.opt.viscosity:
            SubElement(extra, "note").text = "The drag of the MJCF's fluid is not simulated."
        SubElement(self.robot, "link", name=self.bodies[0])
        for body in range(1, model.nbody):
            self._body(body)
        for site in map(model.site, range(model.nsite)):
            if site.name and site.name not in self.bodies:
                _origin(self._attach(self.bodies[site.bodyid[0]], site.name)[0], site.pos, site.quat)
        self._equalities()
        self._tendons()
        indent(self.robot)
        return tostring(self.robot, encoding="unicode")

    def _attach(self, parent: str, link: str, name: str = "", kind: str = "fixed") -> tuple[Element, Element]:
        joint = SubElement(self.robot, "joint", name=name or f"mount of {link}", type=kind)
        SubElement(joint, "parent", link=parent)
        SubElement(joint, "child", link=link)
        return joint, SubElement(self.robot, "link", name=link)

    def _body(self, index: int) -> None:
        model, name = self.model, self.bodies[index]
        parent, body = f"{name} at rest", model.body(index)
        _origin(self._attach(self.bodies[body.parentid[0]], parent)[0], body.pos, body.quat)
        anchor = np.zeros(3)
        for joint in range(body.jntadr[0], body.jntadr[0] + body.jntnum[0]):
            parent = self._joint(joint, parent, model.jnt_pos[joint] - anchor)
            anchor = model.jnt_pos[joint]
        mount, link = self._attach(parent, name)
        _origin(mount, -anchor)
        inertial = SubElement(link, "inertial")
        _origin(inertial, body.ipos, body.iquat)
        SubElement(inertial, "mass", value=_numbers(body.mass))
        ixx, iyy, izz = map(_numbers, body.inertia)
        SubElement(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy="0", ixz="0", iyz="0")

    def _joint(self, index: int, parent: str, position: Array) -> str:
        """Adds the joint, and gives the name of its link."""
        model, kinds, name = self.model, self.mujoco.mjtJoint, self.names[index]
        limited, axis, dof = model.jnt_limited[index], model.jnt_axis[index], model.jnt_dofadr[index]
        kind = {
            int(kinds.mjJNT_HINGE): "revolute" if limited else "continuous",
            int(kinds.mjJNT_SLIDE): "prismatic",
        }.get(int(model.jnt_type[index]), "floating")
        link = f"anchor of {name}"
        joint = self._attach(parent, link, name, kind)[0]
        self.joints.append(joint)
        if kind == "floating":
            _origin(joint, position)
            return link
        # The file draws the body with the joint at `ref`, and a URDF with it at zero.
        back = -model.qpos0[model.jnt_qposadr[index]]
        if kind == "prismatic":
            _origin(joint, position + motion(axis, back, slides=True)[:3, 3])
        else:
            _origin(joint, position, [np.cos(back / 2), *np.sin(back / 2) * axis])
        SubElement(joint, "axis", xyz=_numbers(axis))
        actuators = self._actuators(index)
        lower, upper = map(_numbers, model.jnt_range[index] if limited else (-np.inf, np.inf))
        SubElement(joint, "limit", lower=lower, upper=upper, effort=_numbers(self._effort(index, actuators)))
        drive = {"friction": _numbers(model.dof_frictionloss[dof])}
        for part in ("armature", "damping"):
            # Newer versions of MuJoCo let an actuator bring its own, before the gear.
            geared = getattr(model, f"actuator_{part}", np.zeros(model.nu))[actuators]
            own = getattr(model, f"dof_{part}")[dof]
            drive[part] = _numbers(own + geared @ model.actuator_gear[actuators, 0] ** 2)
        SubElement(joint, "dynamics", drive)
        if model.jnt_stiffness[index] or self._any("jnt_stiffnesspoly", index):
            self._unmodelled(index, "a spring")
        if self._any("dof_dampingpoly", dof) or self._any("actuator_dampingpoly", actuators):
            self._unmodelled(index, "nonlinear damping")
        return link

    def _any(self, field: str, index: Any) -> bool:
        """Whether an entry is not zero. Older versions of MuJoCo lack some fields."""
        return hasattr(self.model, field) and bool(np.any(getattr(self.model, field)[index]))

    def _actuators(self, joint: int) -> list[int]:
        model, kinds = self.model, self.mujoco.mjtTrn
        direct = np.isin(model.actuator_trntype, [int(kinds.mjTRN_JOINT), int(kinds.mjTRN_JOINTINPARENT)])
        return np.flatnonzero(direct & (model.actuator_trnid[:, 0] == joint)).tolist()

    def _effort(self, joint: int, actuators: list[int]) -> float:
        """The torque that the joint's actuators can give both ways. Infinite if nothing limits it."""
        model, mujoco = self.model, self.mujoco
        total = np.zeros(2) if actuators else np.array([-np.inf, np.inf])
        for k in actuators:
            force, gear = np.array([-np.inf, np.inf]), model.actuator_gear[k, 0]
            motor = (
                model.actuator_gaintype[k] == int(mujoco.mjtGain.mjGAIN_FIXED)
                and model.actuator_biastype[k] == int(mujoco.mjtBias.mjBIAS_NONE)
                and model.actuator_dyntype[k] != int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
            )
            if motor and model.actuator_ctrllimited[k]:
                force = np.sort(model.actuator_gainprm[k, 0] * model.actuator_ctrlrange[k])
            if model.actuator_forcelimited[k]:
                force = force.clip(*model.actuator_forcerange[k])
            total += np.sort(gear * force) if gear else 0
        if model.jnt_actfrclimited[joint]:
            total = total.clip(*model.jnt_actfrcrange[joint])
        if not total[0] < 0 < total[1]:
            self._unmodelled(joint, "an actuator that acts one way only")
        return min(-total[0], total[1])

    def _equalities(self) -> None:
        """One joint that is a linear function of another mimics it."""
        model, kinds = self.model, self.mujoco.mjtEq
        for k in np.flatnonzero(model.eq_active0):
            kind, first, second = int(model.eq_type[k]), model.eq_obj1id[k], model.eq_obj2id[k]
            if kind == int(kinds.mjEQ_JOINT):
                constant, slope, *higher = model.eq_data[k, :5]
                if second < 0 or any(higher) or self.joints[first].find("mimic") is not None:
                    self._unmodelled(first, "an equality constraint that is not a gear ratio")
                    continue
                refs = model.qpos0[model.jnt_qposadr[[first, second]]]
                offset = _numbers(refs[0] + constant - slope * refs[1])
                ratio = {"multiplier": _numbers(slope), "offset": offset}
                SubElement(self.joints[first], "mimic", ratio, joint=self.names[second])
            elif kind in (int(kinds.mjEQ_CONNECT), int(kinds.mjEQ_WELD)):
                on_sites = model.eq_objtype[k] == int(self.mujoco.mjtObj.mjOBJ_SITE)
                for joint in self._between(
                    model.site_bodyid[[first, second]] if on_sites else [first, second]
                ):
                    self._unmodelled(joint, "a constraint that closes a loop")
            elif kind == int(kinds.mjEQ_TENDON):
                for joint in self._spanned(first) | (self._spanned(second) if second >= 0 else set()):
                    self._unmodelled(joint, "a constraint on a tendon")

    def _tendons(self) -> None:
        passive = ("stiffness", "stiffnesspoly", "damping", "dampingpoly", "frictionloss", "armature")
        for k in range(self.model.ntendon):
            if any(self._any(f"tendon_{part}", k) for part in passive):
                for joint in self._spanned(k):
                    self._unmodelled(
                        joint, f"the passive force of the tendon {quote(self.model.tendon(k).name)}"
                    )

    def _spanned(self, tendon: int) -> set[int]:
        """The joints that change a tendon's length."""
        model, kinds = self.model, self.mujoco.mjtWrap
        part = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
        types, objects = model.wrap_type[part], model.wrap_objid[part]
        joints, sites = (objects[types == int(kind)] for kind in (kinds.mjWRAP_JOINT, kinds.mjWRAP_SITE))
        return set(joints.tolist()) | self._between(model.site_bodyid[sites])

    def _between(self, bodies: Any) -> set[int]:
        """The joints that move some of these bodies relative to others."""
        chains = []
        for body in bodies:
            chains.append(chain := set[int]())
            while body:
                chain.update(np.flatnonzero(self.model.jnt_bodyid == body).tolist())
                body = self.model.body_parentid[body]
        return set.union(*chains) - set.intersection(*chains) if chains else set()

    def _unmodelled(self, joint: int, what: str) -> None:
        SubElement(self.joints[joint], "unmodelled", what=what)
