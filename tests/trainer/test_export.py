import numpy as np
import pytest

from metagate.core.bundle import Model
from metagate.core.errors import MetagateError
from metagate.simulator.markets import generate
from metagate.trainer.learning.boosting import boost, quantised
from metagate.trainer.learning.export import export
from metagate.trainer.learning.forest import Forest
from metagate.trainer.learning.models import Classifiers, DriftModel
from metagate.trainer.learning.ridge import HourlyRidge
from tests.trainer.making import fitted, prepared


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("default", None),
        ("default", {"stretch": [30]}),
        ("default", {"momentum": [1, 30]}),
        ("article", None),
    ],
)
def test_onnx_scores_match_catboosts_in_batches_and_one_by_one(name, features):
    dataset, recipe = prepared(generate(4_000, edge=0.8), name, training={"features": features})
    models, columns = fitted(dataset, recipe, 3_000).models, dataset.columns[:, dataset.first :]
    rows = np.ascontiguousarray(columns.T)
    expected = zip(models.signals(columns), models.signals(columns, by_catboost=True), strict=True)

    for file, (ours, catboosts) in zip(export(models, columns), expected, strict=True):
        model = Model(file)
        many = model.many(rows)
        assert np.ptp(many) > 0.01
        np.testing.assert_allclose(many, catboosts, rtol=0, atol=1e-5)
        np.testing.assert_allclose(many, ours, rtol=0, atol=1e-5)
        assert [model.one(row[None]) for row in rows[:600]] == many[:600].tolist()


def forest_of(columns, **parameters):
    target = (columns[0] + np.random.default_rng(1).normal(size=columns.shape[1]) > 1).astype(int)
    model = boost(quantised(columns, target, 16), loss_function="Logloss", **parameters)
    return Forest.of(model, np.arange(len(columns)))


def test_a_bias_mixed_depths_and_values_on_a_border_export_correctly():
    """CatBoost's own export inverts a model with a bias."""
    columns = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    forests = [
        forest_of(columns, iterations=9, depth=8, boost_from_average=True),
        forest_of(columns, iterations=3, depth=1),
    ]
    columns[forests[1].features[0, 0], :50] = forests[1].borders[0, 0]
    rows = np.ascontiguousarray(columns.T)
    each = [forest.source.predict(rows, "Probability")[:, 1] for forest in forests]

    main, _ = export(Classifiers([*forests, Forest.constant(0)], forests), columns)
    exported = Model(main).many(rows)

    np.testing.assert_allclose(exported, (sum(each) + 0.5) / 3, rtol=0, atol=1e-5)
    assert forests[1].importance.argmax() == 0


def test_an_export_that_differs_from_catboost_is_refused():
    columns = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    forest = forest_of(columns, iterations=3, depth=2)
    forest.leaves[0] += 0.001

    with pytest.raises(MetagateError, match="differs from CatBoost"):
        export(Classifiers([forest], [forest]), columns)


def test_a_ridge_with_no_clock_exports():
    columns = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    ridge = HourlyRidge.fit(
        columns, columns[0].astype(float), np.ones(500), np.arange(3), clock=None
    )

    main, _ = export(DriftModel(ridge, 1.0), columns)

    assert np.corrcoef(Model(main).many(np.ascontiguousarray(columns.T)), columns[0])[0, 1] > 0.9
