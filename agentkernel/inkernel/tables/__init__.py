"""Frames, series and arrays: what a step did to them, and how two of them differ."""
