"""The keys `model` and `seedProperty`, and the config that a saved model brings."""

import json
from typing import Any, TypeVar

from densigraph.algorithms.models.stored import check_format
from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.app.schema.models import Config, Model
from densigraph.app.schema.validation import validated
from densigraph.graph_store.models import SavedModel, check_model_name
from densigraph.graph_store.snapshot import Snapshot

Keys = dict[str, Any]
ConfigT = TypeVar("ConfigT", bound=Config)

_NOT_OF_THE_FIT = {"limit", "order", "yield_", "db", "model", "seed_property"}
_DEFINING = ("nodeProperty", "latitude", "via", "nodeLabels", "weight", "partitionBy")
"""A refit that lacks one of these by oversight would cluster something else."""


class LastingKeys(Model):
    model: str | None = None
    """`write` saves the fit under this name. If the name exists, clusters keep their ids, and with
    no other key its saved config and `db` are used again."""
    seed_property: str | None = None
    """Keep the cluster ids that this integer property holds."""


def fit_keys(config: Config, *others: str) -> Keys:
    """The keys of the clustering that the caller gave, as users write them, but for `others`."""
    return config.model_dump(mode="json", exclude_unset=True, exclude=_NOT_OF_THE_FIT | {*others})


def saved_model(snapshot: Snapshot, name: str) -> SavedModel:
    """The model of that name, which must exist and be readable."""
    saved = snapshot.model(name)
    check_format(saved.description)
    return saved


def with_saved_config(procedure: str, config: ConfigT, snapshot: Snapshot) -> ConfigT:
    """The config of a fit, with what it leaves to its `model`."""
    assert isinstance(config, LastingKeys)
    if config.model is None:
        return config
    check_model_name(config.model)
    if config.model not in snapshot.models:
        if getattr(config, "db", None) is None:
            raise NotFound(
                f"There is no model named {config.model!r}. To save one, call the write mode with "
                'the whole config and "db": {"property": NAME}.',
                field="model",
            )
        return config
    saved = saved_model(snapshot, config.model).description
    given = fit_keys(config)
    if not given and saved["procedure"] != procedure:
        raise Refusal(
            f"The model {config.model!r} was fitted by {saved['procedure']}. Refit it with that, "
            f"or give a whole config for {procedure}.",
            field="model",
        )
    for key in _DEFINING if given else ():
        if saved["config"].get(key) and key not in given:
            raise Refusal(
                f"The model {config.model!r} was fitted with {key}, and this config has none. Give "
                "model alone to use its saved config, or a whole config to replace it, with "
                f'"{key}": null if that is meant. The saved config is '
                f"{json.dumps(saved['config'], ensure_ascii=False)}.",
                field=key,
            )
    keys = (given or saved["config"]) | config.model_dump(include=_NOT_OF_THE_FIT)
    if "db" in keys and (db := keys["db"] or {}).keys() <= {"overwrite"}:
        keys["db"] = saved["db"] | db
    return validated(type(config), keys)


def check_agreement(name: str, saved: SavedModel, config: Config, *own: str) -> None:
    """Refuse a key of the clustering, other than the procedure's `own`, that the fit had not."""
    description = saved.description
    algorithm = "dbscan" if description["procedure"] == "dbscan" else "hdbscan"
    defaults = {field.alias: field.default for field in type(config).model_fields.values()}
    fitted = defaults | description["settings"] | {"algorithm": algorithm}
    if fitted.get("metric") is None and fitted.get("nodeProperty"):
        fitted["metric"] = "euclidean"
    elif fitted.get("latitude"):
        fitted["metric"] = "haversine"
    for key, value in fit_keys(config, *own).items():
        chosen = description["stats"].get(key, fitted[key])
        if value is not None and _plain(value) not in (_plain(fitted[key]), chosen):
            had = f"no {key}" if fitted[key] is None else f"{key} {fitted[key]!r}"
            raise Refusal(
                f"{key}: the model {name!r} was fitted with {had}, not {value!r:.200}. Leave the "
                "key out, or refit the model with it.",
                field=key,
            )


def _plain(value: Any) -> Any:
    """A list of one name means that name."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value
