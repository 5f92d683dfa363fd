"""Reading and writing files: tables, numbers, labels, periods and plans."""
