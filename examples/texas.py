"""Write texas.csv, from the package causaldata. The study is in Cunningham (2021), chapter 10."""

import causaldata

frame = causaldata.texas.load_pandas().data
frame["expansion"] = (frame["state"] == "Texas") & (frame["year"] >= 1993)
frame[["state", "year", "bmprison", "expansion"]].to_csv("texas.csv", index=False)
