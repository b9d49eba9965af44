"""Rows from a SQL query or a URL, and forecasts appended to a table."""
