import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.commands.effects import Analysis
from tests.pipeline.harness import ROOT

CLEAN = pd.read_csv(ROOT / "examples" / "stores.csv")[:156]


def read(path, **options):
    return Analysis(
        file=str(path),
        unit=["store"],
        measurement="week",
        treatment="promotion",
        outcome="sales",
        **options,
    ).panel()


def titled(path):
    path.write_text(
        "Weekly sales, 2024\n\n" + CLEAN.to_csv(index=False).replace("\nS2", "\n,,,\n\nS2", 1)
    )


def workbook(path):
    table = CLEAN.assign(week=pd.to_datetime(CLEAN["week"]))
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Weekly sales"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


WRITERS = {
    "semicolons.csv": lambda path: CLEAN.to_csv(path, index=False, sep=";", decimal=","),
    "windows.csv": lambda path: CLEAN.rename(columns=str.upper).to_csv(
        path, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "shuffled.tsv": lambda path: CLEAN.sample(frac=1, random_state=0).to_csv(
        path, sep="\t", na_rep="NA"
    ),
    "titled.csv": titled,
    "unicode.txt": lambda path: CLEAN.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "packed.csv.gz": lambda path: CLEAN.to_csv(path, index=False),
    "long_field.csv": lambda path: CLEAN.assign(
        remark=["x" * 200_000, *[""] * (len(CLEAN) - 1)]
    ).to_csv(path, index=False),
    "table.parquet": lambda path: CLEAN.set_index(["store", "week"]).to_parquet(path),
    "folder.parquet": lambda path: CLEAN.to_parquet(path, partition_cols=["store"]),
    "table.dta": lambda path: CLEAN.to_stata(path, write_index=False),
    "table.xlsx": workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_clean_files_panel(tmp_path, name):
    WRITERS[name](tmp_path / name)
    panel = read(tmp_path / name, encoding="UTF-8")
    np.testing.assert_array_equal(panel.outcomes, CLEAN["sales"].to_numpy().reshape(3, 52))
    np.testing.assert_array_equal(panel.treatments.ravel(), CLEAN["promotion"] == "yes")


HEADER = b"store,week,promotion,sales\n"


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.csv", b"Title\n\n" + HEADER + b"a,1,0,1\n\na,2,0,n.a.\n", "not a number in line 6"),
        (
            "a.csv",
            b"Title\n" + HEADER + b"a,1,0,1,5\n",
            "line 3, .* has 5 fields where the header has 4",
        ),
        ("a.csv", HEADER + b"a,1,0,1,\nSource: ONS, 2020\n", "line 3, which starts 'Source: ONS'"),
        (
            "a.csv",
            HEADER.replace(b",", b";") + b"a;1;0;987\na;2;1;1.234\n",
            "decimal comma .* line 3",
        ),
        ("a.csv", HEADER + b"Z\xfcrich,1,0,1\n", "not utf-8 text.* set `encoding`"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", b"", "is empty"),
        ("a.csv", b"store,week,promotion,sales,sales\na,1,0,1,2\n", "2 columns called 'sales'"),
        ("a.parquet", HEADER, "cannot read"),
        ("a.xlsx", HEADER, "cannot read"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(dr.InputError, match=message):
        read(tmp_path / name)
