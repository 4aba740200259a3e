"""Curves and planes, in pixels and in millimetres."""
