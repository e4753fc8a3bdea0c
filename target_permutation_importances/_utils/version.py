"""The library's version."""

VERSION = "3.1.0"
