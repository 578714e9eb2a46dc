"""`effect --method dml` on the 401(k) data, beside DoubleML with the same CatBoost and folds."""

import statistics
import sys
from collections.abc import Iterator

from benchmarks.measure import METAGATE, Row, run, shared, versus

COVARIATES = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
#: Our default learner grows about this many trees before it stops, and fits a regression too.
TREES = 15


def learners():
    from catboost import CatBoostClassifier, CatBoostRegressor

    from metagate.trainer.causal.learners import CATBOOST

    settings = CATBOOST | {"iterations": TREES, "verbose": False, "allow_writing_files": False}
    return CatBoostRegressor(**settings), CatBoostClassifier(**settings)


def pensions():
    import pandas as pd

    return pd.read_csv(shared() / "data/causal/401k.csv")


def peer(table):
    from doubleml import DoubleMLData, DoubleMLPLR

    from metagate.trainer.causal.folds import k_fold

    data = DoubleMLData(table, "net_tfa", "e401", COVARIATES)
    model = DoubleMLPLR(data, *learners(), draw_sample_splitting=False)
    folds = [tuple(fold) for fold in k_fold(len(table), 5, 0, table.e401)]
    return model.set_sample_splitting(folds).fit().coef[0]


def rows() -> Iterator[Row]:
    columns = ("--outcome", "net_tfa", "--treatment", "e401", "--covariates", ",".join(COVARIATES))
    command = (*METAGATE, "effect", shared() / "data/causal/401k.csv", *columns, "--method", "dml")
    script = (sys.executable, "-m", "benchmarks.effect")
    timings = [(run(*command).seconds, run(*script).seconds) for _ in range(3)]
    mine, theirs = map(statistics.median, zip(*timings, strict=True))
    yield versus("`effect --method dml` on 401(k), whole process", mine, "DoubleML", theirs, 2)


if __name__ == "__main__":
    print(peer(pensions()))
