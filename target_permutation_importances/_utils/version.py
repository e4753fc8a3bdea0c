"""The library's version."""

VERSION = "3.2.1"
