"""The files of `datarich effects`, which the workflow must know without loading the library."""

EFFECTS_TABLES = ("by_measurement", "by_unit", "by_event_time", "by_lag", "overall")
EFFECTS_FILES = (*(f"{name}.csv" for name in EFFECTS_TABLES), "report.html")
