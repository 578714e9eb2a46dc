"""With the same learners and folds, the estimators agree with DoubleML and EconML."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold

from metagate import AIPW, DoubleML, RLearner, SLearner, TLearner, XLearner

pytestmark = pytest.mark.slow  # the oracles take seconds to import

FOREST = {"n_estimators": 8, "min_samples_leaf": 10, "random_state": 0}
REGRESSOR, CLASSIFIER = RandomForestRegressor(**FOREST), RandomForestClassifier(**FOREST)
rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
D = (rng.random(600) < expit(X[:, 0])).astype(float)
DOSES = X[:, :2] + rng.normal(size=(600, 2))
Y = (1 + X[:, 1]) * D + DOSES @ [0.5, -1] + X[:, 0] ** 2 + rng.normal(size=600)
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(X))


def oracle(name):
    return pytest.importorskip(name, reason="install the `oracles` dependency group")


def doubleml(model, treatment, *learners, **options):
    package = oracle("doubleml")
    data = package.DoubleMLData.from_arrays(X, Y, treatment)
    fitted = getattr(package, model)(data, *learners, draw_sample_splitting=False, **options)
    fitted.set_sample_splitting(FOLDS).fit()
    return pytest.approx((fitted.coef[0], fitted.se[0]), rel=1e-8)


@pytest.mark.parametrize(("treatment", "learner"), [(D, CLASSIFIER), (DOSES[:, 0], REGRESSOR)])
def test_double_ml_is_doubleml_s_partially_linear_model(treatment, learner):
    ours = DoubleML(REGRESSOR, learner, folds=FOLDS).fit(X, Y, treatment)
    assert (ours.effect_, ours.std_error_) == doubleml("DoubleMLPLR", treatment, REGRESSOR, learner)


def test_aipw_is_doubleml_s_interactive_model():
    ours = AIPW(REGRESSOR, CLASSIFIER, folds=FOLDS).fit(X, Y, D)
    assert (ours.effect_, ours.std_error_) == doubleml("DoubleMLIRM", D, REGRESSOR, CLASSIFIER)
    assert ours.att_[:2] == doubleml("DoubleMLIRM", D, REGRESSOR, CLASSIFIER, score="ATTE")


def test_several_treatments_are_econml_s_linear_dml():
    theirs = oracle("econml.dml").LinearDML(model_y=REGRESSOR, model_t=LinearRegression(), cv=FOLDS)
    theirs.fit(Y, DOSES, W=X)
    ours = DoubleML(REGRESSOR, LinearRegression(), folds=FOLDS).fit(X, Y, DOSES)
    assert ours.effect_ == pytest.approx(theirs.intercept_)
    assert ours.std_error_ == pytest.approx(theirs.intercept__inference().stderr, rel=0.005)


def test_s_t_and_x_learners_predict_as_econml_s_do():
    econml, line, logit = oracle("econml.metalearners"), LinearRegression(), LogisticRegression()
    pairs = [
        (SLearner(line, logit), econml.SLearner(overall_model=line)),
        (TLearner(REGRESSOR, logit), econml.TLearner(models=REGRESSOR)),
        (XLearner(REGRESSOR, logit), econml.XLearner(models=REGRESSOR, propensity_model=logit)),
    ]
    for ours, theirs in pairs:
        assert ours.fit(X, Y, D).predict(X) == pytest.approx(theirs.fit(Y, D, X=X).effect(X))


def test_the_r_learner_predicts_as_econml_s_non_parametric_dml_does():
    line, logit = LinearRegression(), LogisticRegression()
    theirs = oracle("econml.dml").NonParamDML(
        model_y=REGRESSOR, model_t=logit, model_final=line, discrete_treatment=True, cv=FOLDS
    )
    ours = RLearner(REGRESSOR, logit, line, folds=FOLDS).fit(X, Y, D)
    assert ours.predict(X) == pytest.approx(theirs.fit(Y, D, X=X).effect(X))
