"""The joint states in a ROS 1 bag, a ROS 2 bag or an MCAP file, as the CSV text that a scenario stores."""

import csv
import io
from pathlib import Path
from typing import Any

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.extras import require
from followsuit.files import read_text
from followsuit.phrases import listing

_STARTS = (b"#ROSBAG V", b"\x89MCAP", b"SQLite format 3")
_TYPE = "sensor_msgs/msg/JointState"
_FIELDS = ("position", "velocity", "effort")


def read_recording(path: Path, key: str) -> str:
    """The text of a CSV file, or the joint states of a bag."""
    bag = path.parent if path.name == "metadata.yaml" else path
    if not _is_bag(bag):
        return read_text(path, key)
    highlevel, typesys = (require(f"rosbags.{part}", "followsuit[ros]") for part in ("highlevel", "typesys"))
    types = typesys.get_typestore(typesys.Stores.LATEST)
    try:
        with highlevel.AnyReader([bag], default_typestore=types) as reader:
            return _joint_states(reader, key, bag.name)
    except ScenarioError:
        raise
    except Exception as error:  # A damaged bag fails in whichever decompressor or database meets it first.
        fix = "If the recording was cut off, repair it with `rosbag reindex` or `mcap recover`."
        raise ScenarioError(
            key, f"The bag {bag.name} cannot be read: {str(error).rstrip('.')}.", fix
        ) from None


def _is_bag(path: Path) -> bool:
    try:
        if not path.is_file():
            return (path / "metadata.yaml").is_file()
        with path.open("rb") as file:
            return file.read(16).startswith(_STARTS)
    except OSError:
        return False


def _joint_states(reader: Any, key: str, name: str) -> str:
    """As `rostopic echo -p` writes them. With several topics, each joint's name starts with its topic."""
    connections = [connection for connection in reader.connections if connection.msgtype == _TYPE]
    if not any(connection.msgcount for connection in connections):
        topics = listing(reader.topics) or "no topic"
        raise ScenarioError(
            key, f"{name} has no JointState messages, only {topics}.", "Record /joint_states."
        )
    several = len({connection.topic for connection in connections}) > 1
    text, first = io.StringIO(), True
    writer = csv.writer(text, lineterminator="\n")
    for connection, received, data in reader.messages(connections):
        message = reader.deserialize(data, _TYPE)
        if not (size := len(message.name)):
            continue
        if first:
            titles = (f"field.{field}{k}" for field in ("name", *_FIELDS) for k in range(size))
            writer.writerow(["%time", "field.header.stamp", *titles])
        stamp, first = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec, False
        row = [
            received,
            stamp,
            *(f"{connection.topic}/{joint}" if several else joint for joint in message.name),
        ]
        for values in (getattr(message, field).tolist() for field in _FIELDS):
            row += values if len(values) == size else [""] * size
        writer.writerow(row)
        if text.tell() > limits.FILE_BYTES:
            cause = f"The joint states in {name} take over {limits.FILE_BYTES >> 20} MiB as text."
            raise ScenarioError(key, cause, "Cut a shorter bag from it.")
    return text.getvalue()
