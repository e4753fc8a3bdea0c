"""The library's version."""

VERSION = "3.3.0"
