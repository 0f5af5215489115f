"""The JSON Schema of a scenario file, made from the models that check it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from followsuit.scenario.format import KINDS_OF, MODELS, REQUIRED, TABLES, model_of


class _ForToml(GenerateJsonSchema):
    """TOML has no null: an optional key is left out."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().default_schema(schema)
        return {key: value for key, value in found.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    kinds = {(name, kind): model_of(name, {"kind": kind}) for name in KINDS_OF for kind in KINDS_OF[name]}
    models = [(model, "validation") for model in (*MODELS.values(), *kinds.values())]
    references, schema = models_json_schema(models, schema_generator=_ForToml)  # type: ignore[arg-type]
    tables = {name: references[model, "validation"] for name, model in MODELS.items()}
    for (name, kind), model in kinds.items():
        reference = references[model, "validation"]
        definition = schema["$defs"][reference["$ref"].rpartition("/")[2]]
        definition.setdefault("properties", {})["kind"] = {"const": kind}
        definition["required"] = ["kind", *definition.get("required", [])]
        tables.setdefault(name, {"oneOf": []})["oneOf"].append(reference)
    return {
        "$schema": _ForToml.schema_dialect,
        "title": "followsuit scenario",
        "type": "object",
        "properties": {name: tables[name] for name in TABLES},
        "required": list(REQUIRED),
        "additionalProperties": False,
        **schema,
    }
