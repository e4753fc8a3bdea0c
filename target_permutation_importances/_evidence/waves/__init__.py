"""The scan's null for groups, series and panels. docs/dependent-rows.md gives the method."""
