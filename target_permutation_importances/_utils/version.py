"""The library's version."""

VERSION = "3.0.0"
