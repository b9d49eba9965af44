"""Figures and the HTML page. Importing this package loads no plotting library."""
