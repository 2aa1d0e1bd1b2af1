"""Writes one made-up table in the formats of SciPy, scikit-learn, pandas and pyarrow. Run it in its folder."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import scipy.sparse
from numpy.typing import NDArray
from sklearn.datasets import dump_svmlight_file


def write_counts() -> None:
    """Writes 24 rows of 120 features. Feature j of row i is (i + j) / 4 + 1 where (j - 7 i) % 40 is 0 or 39."""
    rows, columns = np.indices((24, 120))
    x = np.where(np.isin((columns - 7 * rows) % 40, [0, 39]), (rows + columns) / 4 + 1, 0)
    y: NDArray[np.int64] = np.arange(24) % 3
    sparse = scipy.sparse.csr_array(x)
    for layout in ("csr", "csc", "coo"):
        scipy.sparse.save_npz(f"{layout}.npz", sparse.asformat(layout))
    np.save("y.npy", y)
    pd.Series(y, name="label").to_csv("y.csv")
    np.savez_compressed("dense.npz", X=x.astype(np.float32), y=y)
    scipy.io.savemat("dense.mat", {"X": x, "Y": y}, do_compression=True)
    scipy.io.savemat("sparse.mat", {"fea": sparse.tocsc(), "gnd": y[:, None]})
    dump_svmlight_file(x, y, "zero-based.svm")
    dump_svmlight_file(
        x,
        y,
        "one-based",
        zero_based=False,
        query_id=np.arange(24) // 6,
        comment="counts",
    )


def write_typed() -> None:
    """Writes 12 rows with a column of each type, and with gaps."""
    steps = range(12)
    start = datetime.datetime(2024, 8, 24, 6, tzinfo=datetime.timezone.utc)
    frame = pd.DataFrame(
        {
            "size": pd.array([None if i == 3 else i / 10 for i in steps], dtype="Float32"),
            "count": np.array([4_000_000_000 - 100_000_000 * i for i in steps], dtype=np.uint32),
            "color": pd.Categorical([["red", "blue", None][i % 3] for i in steps]),
            "on": [i % 2 == 0 for i in steps],
            "at": [start + datetime.timedelta(hours=900 * i) for i in steps],
            "day": [start.date() + datetime.timedelta(days=40 * i) for i in steps],
            "clock": [datetime.time(i, 30) for i in steps],
            "price": [decimal.Decimal(25 * i - 100) / 100 for i in steps],
            "kind": [None if i == 5 else "ab"[i % 2] for i in steps],
        },
        index=[3 * i * i for i in steps],
    )
    frame.to_csv("typed.csv")
    frame.to_parquet("typed.parquet", row_group_size=5)
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    frame.reset_index(drop=True).to_feather("typed.feather")
    table = table.append_column("tags", pa.array([[i, 1] for i in steps]))
    pq.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


def write_rare() -> None:
    """Writes 12 rows with a column of float16 and one of durations."""
    steps = np.arange(12)
    frame = pd.DataFrame(
        {
            "half": (steps / 4).astype(np.float16),
            "wait": (90 * steps).astype("timedelta64[s]"),
            "kind": ["ab"[i % 2] for i in steps],
        }
    )
    frame.to_parquet("rare.parquet")
    frame.to_feather("rare.feather")


if __name__ == "__main__":
    write_counts()
    write_typed()
    write_rare()
