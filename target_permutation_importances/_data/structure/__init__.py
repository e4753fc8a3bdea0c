"""How the rows depend on each other: their groups, their order, and which are copies."""
