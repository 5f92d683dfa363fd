"""What each command does: from a file to a folder of tables and a report."""
