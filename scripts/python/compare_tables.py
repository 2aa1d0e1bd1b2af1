"""Compare the defaults of the coppice on the PATH with scikit-learn's, on the same splits of fifteen public tables.

Usage: compare_tables.py FOLDER...
The folders hold the files that TABLES names. BASEHOCK and madelon are from github.com/jundongl/scikit-feature, penguins
and titanic from seaborn-data, and the rest from github.com/jbrownlee/Datasets. docs/tables.md sums up the result.

Adult has its own test file. Each other figure is the mean over two rounds of five stratified folds, with a new seed for
each, so on the small tables a point or two may be chance. scikit-learn has its defaults but for max_iter. Its numbers
are standardized, its gaps get the median and an indicator, and its categories are one-hot. For BASEHOCK's word counts
it gets the better of no scaling and MaxAbsScaler.

Needs: numpy scipy pandas scikit-learn
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler

FOLDS, REPEATS, MAX_ITER = 5, 2, 5000


@dataclass(frozen=True)
class Table:
    """A file and its columns, which go by their numbers, from 1, unless the target has a name."""

    file: str
    target: str = "last"
    ignore: tuple[str, ...] = ()
    test_file: str = ""
    word_counts: bool = False


TABLES = {
    "adult": Table("adult-train.csv.gz", test_file="adult-test.csv.gz"),
    "banknote": Table("banknote_authentication.csv"),
    "BASEHOCK": Table("BASEHOCK.mat", word_counts=True),
    "ecoli": Table("ecoli.csv"),
    "german": Table("german.csv"),
    "glass": Table("glass.csv"),
    "horse-colic": Table("horse-colic.csv", "24", ("3", "23", "25", "26", "27", "28")),  # an id, and later findings
    "ionosphere": Table("ionosphere.csv"),
    "madelon": Table("madelon.mat"),
    "penguins": Table("penguins.csv", "species"),
    "phoneme": Table("phoneme.csv"),
    "pima": Table("pima-indians-diabetes.csv"),
    "sonar": Table("sonar.csv"),
    "titanic": Table("titanic.csv", "survived", ("alive",)),
    "winequality-red": Table("winequality-red.csv"),
}


def read(table: Table, file: str, folders: list[Path]) -> pd.DataFrame:
    """Return a file's features, and its classes in the column y."""
    paths = [folder / file for folder in folders if (folder / file).exists()]
    if not paths:
        sys.exit(f"none of the folders holds {file}")
    named = table.target != "last" and not table.target.isdigit()
    if file.endswith(".mat"):
        arrays = scipy.io.loadmat(paths[0])
        rows = pd.DataFrame(np.hstack([arrays["X"], arrays["Y"]]))
    else:
        rows = pd.read_csv(paths[0], header=0 if named else None, na_values="?", skipinitialspace=True)
    if not named:
        rows.columns = [str(number + 1) for number in range(rows.shape[1])]
    target = rows.columns[-1] if table.target == "last" else table.target
    classes = "class " + rows[target].astype(str).str.rstrip(".")  # adult's test labels end in a dot
    return rows.drop(columns=[target, *table.ignore]).add_prefix("x").assign(y=classes)


def splits(table: Table, folders: list[Path]) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """Return pairs of training and test rows."""
    rows = read(table, table.file, folders)
    if table.test_file:
        return [(rows, read(table, table.test_file, folders))]
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    return [(rows.iloc[train], rows.iloc[test]) for train, test in folds.split(rows, rows["y"])]


def coppice(*words: object) -> Any:
    """Run a command and return its JSON."""
    done = subprocess.run(["coppice", *map(str, words), "--threads", "1", "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def score_coppice(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> float:
    """Score with predict, since train and eval leave out the test rows that repeat a training row."""
    with tempfile.TemporaryDirectory() as folder:
        train_file, test_file, run = (Path(folder, name) for name in ("train.csv", "test.csv", "run"))
        train.to_csv(train_file, index=False)
        test.to_csv(test_file, index=False)
        coppice("train", "--data", train_file, "--test", test_file, "--seed", seed, "--out", run)
        predictions = coppice("predict", run, test_file, "--accept-unseen")["predictions"]
    return float(np.mean(np.array([p["label"] for p in predictions]) == test["y"].to_numpy()))


def preparations(table: Table, features: pd.DataFrame) -> list[Any]:
    """Return the ways to make numbers of the features, of which scikit-learn gets its best."""
    if table.word_counts:
        sparse = FunctionTransformer(scipy.sparse.csr_matrix, kw_args={"dtype": float})
        return [sparse, make_pipeline(sparse, MaxAbsScaler())]
    numbers = list(features.select_dtypes("number"))
    return [
        make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
            (MissingIndicator(error_on_new=False), numbers),
            remainder=OneHotEncoder(handle_unknown="ignore"),
            sparse_threshold=0,
        )
    ]


def score_peer(model: Any, table: Table, train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Return a model's accuracy after each preparation."""
    features = train.drop(columns="y")
    return [
        make_pipeline(preparation, model).fit(features, train["y"]).score(test.drop(columns="y"), test["y"])
        for preparation in preparations(table, features)
    ]


def compare(table: Table, folders: list[Path]) -> list[float]:
    """Return the mean accuracies of Coppice, the MLP and the logistic regression, and the better of the last two."""
    ours, mlp, logistic = [], [], []
    for seed, (train, test) in enumerate(splits(table, folders), start=1):
        ours.append(score_coppice(train, test, seed))
        mlp.append(score_peer(MLPClassifier(max_iter=MAX_ITER, random_state=seed), table, train, test))
        logistic.append(score_peer(LogisticRegression(max_iter=MAX_ITER), table, train, test))
    peers = [float(np.mean(scores, axis=0).max()) for scores in (mlp, logistic)]
    return [float(np.mean(ours)), *peers, max(peers)]


def show(name: str, scores: list[float]) -> None:
    """Print a row of the table."""
    ours, mlp, logistic, better = (100 * score for score in scores)
    print(f"| {name} | {ours:.1f} | {mlp:.1f} | {logistic:.1f} | {ours - better:+.1f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| Table | Coppice | MLP | Logistic | Coppice less the better |\n|---|---|---|---|---|")
    results = []
    for name, table in TABLES.items():
        results.append(compare(table, [Path(folder) for folder in sys.argv[1:]]))
        show(name, results[-1])
    show("Mean", list(np.mean(results, axis=0)))
