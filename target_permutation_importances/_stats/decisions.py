"""The three things that can be said of a column, as the codes that results store."""

ACCEPTED, TENTATIVE, REJECTED = range(3)
DECISIONS = ("accepted", "tentative", "rejected")
