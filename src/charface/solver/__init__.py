"""From landmarks to controls, by analysis by synthesis. docs/solver.md gives the method."""
