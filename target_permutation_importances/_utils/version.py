"""The library's version."""

VERSION = "4.0.0"
