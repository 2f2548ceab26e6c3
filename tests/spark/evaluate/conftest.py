import pytest

from swayrec.settings.learning import ModelStore
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import SLOTS, TIMEZONE
from swayrec.spark.evaluate.experiment import open_inputs, set_up
from swayrec.spark.store.model_store import Store
from swayrec.spark.validator import Validator

NO_EXTRAS = {"baselines": [], "examples": 0}
TV = {
    "context": {
        "timezone": TIMEZONE,
        "dimensions": {"day": {"from_time": "weekend"}, "time_slot": {"slots": dict(SLOTS)}},
    },
    "preferences": {"model": "tensor", "attributes": ["channel", "genre"]},
    "recommend": {"method": "ctx_infl"},
}


def tables_of(panel):
    choices, group_choices = panel.logs()
    return {
        "choices": choices,
        "group_choices": group_choices,
        "items": panel.items(),
        "availability": panel.availability(),
    }


@pytest.fixture(scope="package")
def work(spark, tmp_path_factory):
    return Store(spark, ModelStore(path=str(tmp_path_factory.mktemp("work"))))


@pytest.fixture(scope="package")
def fitted(spark, work):
    """The job as far as the trial models, which stay in place to be looked at."""

    def fit(config, **frames):
        validator = Validator(load_settings(config | {"evaluate": NO_EXTRAS | config.get("evaluate", {})}))
        return set_up(validator, open_inputs(spark, validator.settings, frames), work, work), validator

    return fit
