"""The lists of cases, each case with its floor: the least speed-up that it should show."""
