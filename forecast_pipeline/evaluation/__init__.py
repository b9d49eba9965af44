"""Metrics, intervals, significance and the choice of the champion."""
