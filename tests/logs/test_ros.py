"""One motion, as ROS's tools save it, gives the same path and the same log."""

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import followsuit as fs
from followsuit.identification.arm_log import load_log

TIMES = np.arange(200) / 100
TYPE = "sensor_msgs/msg/JointState"


def motion(t):
    """Angle and torque by joint, in the alphabetical order of UR's driver."""
    return {"elbow": (-1 + 0.2 * np.sin(t), -2 + t), "shoulder": (0.5 + 0.3 * np.sin(2 * t), -10 - t)}


def messages(start, mixed=False):
    """(stamp in ns, names, angles, torques). With `mixed`, the order changes and a gripper speaks between."""
    for k, t in enumerate(TIMES):
        stamp, joints = start + k * 10**7, motion(t)
        if mixed and k % 3 == 0:
            yield stamp - 10**6, ["finger"], [0.04], [5.0]
        names = list(joints)[:: -1 if mixed and k % 2 else 1]
        yield stamp, names, *([float(joints[name][part]) for name in names] for part in (0, 1))


def lines(header, rows):
    return "\n".join([*filter(None, [header]), *(",".join(map(str, row)) for row in rows)]) + "\n"


def rostopic(start=17 * 10**17, mixed=False, stamped=True):
    sent = list(messages(start, mixed))
    fields = (
        f"field.{f}{k}" for f in ("name", "position", "velocity", "effort") for k in range(len(sent[0][1]))
    )
    late = np.random.default_rng(0).integers(0, 10**5, len(sent)) * stamped
    rows = (
        [t + d, 0, t * stamped, "", *n, *q, *[0] * len(q), *u]
        for d, (t, n, q, u) in zip(late, sent, strict=True)
    )
    return lines(f"%time,field.header.seq,field.header.stamp,field.header.frame_id,{','.join(fields)}", rows)


def echo(frame, velocities, mixed=False):
    rows = ([*divmod(t, 10**9), frame, *n, *q, *velocities(q), *u] for t, n, q, u in messages(10**10, mixed))
    return lines("", rows)


def two_topics():
    rows = []
    for t in TIMES:
        rows += [
            [t, *(part for joint in motion(t).values() for part in joint), ""],
            [t + 0.004, *[""] * 4, 1.5],
        ]
    titles = (f"/ur/joint_states/{joint}/{field}" for joint in motion(0) for field in ("position", "effort"))
    return lines(f"__time,{','.join(titles)},/wrench/force/z", rows)


def torques_apart():
    rows = [[t, *(q for q, _ in motion(t).values()), "", ""] for t in TIMES]
    rows += [[t, "", "", *(u for _, u in motion(t).values())] for t in np.arange(-0.003, 2.01, 0.007)]
    return lines("time,elbow,shoulder,elbow torque,shoulder torque", sorted(rows, key=lambda row: row[0]))


def row_for_each_joint(label):
    rows = (
        [t, label(name), np.degrees(q), 0, u]
        for name in motion(0)
        for t in TIMES
        for q, u in [motion(t)[name]]
    )
    return lines("time,joint,position (deg),velocity,effort", rows)


TEXTS = {
    "rostopic": rostopic(),
    "simulated time": rostopic(32 * 10**9),
    "simulated time and no stamps": rostopic(32 * 10**9, stamped=False),
    "two publishers": rostopic(mixed=True),
    "ros2 echo": echo("", lambda q: q),
    "ros2 echo with a frame and no velocities": echo("base_link", lambda q: [""]),
    "ros2 echo of two publishers": echo("", lambda q: q, mixed=True),
    "lists in cells": lines(
        "Time,name,position,effort",
        ([t / 1e9, *(f'"{part}"' for part in parts)] for t, *parts in messages(0)),
    ),
    "two topics": two_topics(),
    "torques apart": torques_apart(),
    "a row for each joint": row_for_each_joint(str),
    "a row for each joint, by number": row_for_each_joint({"shoulder": 0, "elbow": 1}.get),
}


def write_bag(path, topics=("/joint_states",)):
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    plugin = rosbag2.StoragePlugin.MCAP if path.name == "mcap" else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
        connections = [writer.add_connection(topic, TYPE, typestore=store) for topic in topics]
        for stamp, names, angles, torques in messages(10**10, mixed=True):
            time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            header = store.types["std_msgs/msg/Header"](*[0] * ros1, time, "")
            for k, connection in enumerate(connections):
                state = store.types[TYPE](header, names, np.add(angles, k), np.zeros(0), np.array(torques))
                data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(state, TYPE)
                writer.write(connection, stamp + 500, data)
    return path


def scenario_of(file, **keys):
    return fs.Scenario(graph=[[0, 1]], plant={"kind": "two-link"}, leader={"file": str(file), **keys})


def assert_is_the_motion(file, columns=None):
    angles, torques = np.stack([motion(TIMES)[joint] for joint in ("shoulder", "elbow")], axis=1)
    leader = scenario_of(file, **{"columns": columns[:3]} if columns else {}).system.leader
    np.testing.assert_allclose(leader.states(TIMES)[:2], angles, atol=1e-6)
    log = load_log(file, ["shoulder", "elbow"], columns, None)
    np.testing.assert_allclose([log.time, *log.states, *log.inputs], [TIMES, *angles, *torques], atol=1e-6)


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_joints_are_found_by_name_in_a_csv_file(text, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    assert_is_the_motion(tmp_path / "log.csv")


def test_a_wide_log_with_no_header_is_read_by_its_columns_numbers(tmp_path):
    (q2, u2), (q1, u1) = motion(TIMES).values()
    np.savetxt(
        tmp_path / "log.txt", np.transpose([q2, u2, 1e3 * TIMES, u1, np.degrees(q1), *np.ones((30, 200))])
    )
    assert_is_the_motion(tmp_path / "log.txt", ["3 (ms)", "5 (deg)", 1, 4, 2])


@pytest.mark.parametrize(
    ("bag", "file"), [("a.bag", "a.bag"), ("sql", "sql"), ("sql", "sql/*.db3"), ("mcap", "mcap/*.mcap")]
)
def test_joints_are_found_by_name_in_a_bag(bag, file, tmp_path):
    write_bag(tmp_path / bag)
    assert_is_the_motion(path := next(tmp_path.glob(file)))
    copy = fs.load(scenario_of(path).save(tmp_path / "copy.toml"))
    assert copy.system.leader.start()[:2] == pytest.approx([0.5, -1], abs=1e-6)


def test_of_two_topics_with_the_same_joints_one_must_be_chosen(tmp_path):
    bag = write_bag(tmp_path / "a.bag", ["/measured", "/commanded"])
    with pytest.raises(fs.ScenarioError, match="both '/measured/shoulder/position' and '/commanded/"):
        scenario_of(bag)
    titles = (f"/measured/{joint}/{f}" for f in ("position", "effort") for joint in ("shoulder", "elbow"))
    assert_is_the_motion(bag, ["header stamp", *titles])


def test_the_joints_of_another_robot_are_never_taken_in_order(tmp_path):
    (tmp_path / "log.csv").write_text(rostopic().replace("elbow", "knee"))
    with pytest.raises(fs.ScenarioError, match=r"'knee/position'.*leader\.columns"):
        scenario_of(tmp_path / "log.csv")
    with pytest.raises(fs.ScenarioError, match=r"'knee/position'.*--columns"):
        load_log(tmp_path / "log.csv", ["shoulder", "elbow"], None, None)


def test_a_faulty_number_does_not_pass_for_a_name(tmp_path):
    (tmp_path / "log.csv").write_text(rostopic().replace("shoulder,-1.0,", "shoulder,oops,"))
    with pytest.raises(fs.ScenarioError, match=r"'oops'.* line 2"):
        scenario_of(tmp_path / "log.csv")


def test_a_bag_that_was_cut_off_is_refused(tmp_path):
    bag = write_bag(tmp_path / "a.bag")
    bag.write_bytes(bag.read_bytes()[:9000])
    with pytest.raises(fs.ScenarioError, match=r"cannot be read.*reindex"):
        scenario_of(bag)
