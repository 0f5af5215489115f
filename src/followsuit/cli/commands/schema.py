"""`followsuit schema`."""

import json


def schema() -> None:
    """Print the JSON Schema of scenario files, for an editor to use."""
    from followsuit.scenario.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
